#include "workers/media/video/fragments.hpp"

#include <algorithm>
#include <deque>
#include <utility>

extern "C" {
#include <libavutil/intreadwrite.h>
}

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/fragment_encoder.hpp"
#include "workers/media/video/mp4_muxer.hpp"

namespace backlot {
namespace {

using ffmpeg::check_encoding;
using ffmpeg::own;
using ffmpeg::Owned;

constexpr std::size_t box_header_bytes = 8;

/// Reads the packets of a segment that is in memory.
class SegmentReader {
public:
  explicit SegmentReader(std::string_view bytes) : unread_{bytes} {
    constexpr int buffer_bytes = 64 * 1024;
    const auto read = [](void* self, std::uint8_t* room, int size) {
      std::string_view& unread = *static_cast<std::string_view*>(self);
      const std::size_t count = unread.copy(reinterpret_cast<char*>(room), size);
      unread.remove_prefix(count);
      return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
    };
    auto* const buffer = static_cast<std::uint8_t*>(av_malloc(buffer_bytes));
    if (!buffer) throw std::bad_alloc{};
    io_ = own(avio_alloc_context(buffer, buffer_bytes, 0, &unread_, read, nullptr, nullptr));
    input_ = own(avformat_alloc_context()).release();
    input_->pb = io_.get();
    check_encoding(avformat_open_input(&input_, "", av_find_input_format("mp4"), nullptr), "opening a segment");
  }
  SegmentReader(const SegmentReader&) = delete;
  ~SegmentReader() { avformat_close_input(&input_); }

  /// Describes a track as its encoder would have.
  Owned<AVCodecContext> track(unsigned index, int ticks_per_second) const {
    if (input_->nb_streams != 2) refuse_encoding("a segment should have a picture and a sound");
    auto codec = own(avcodec_alloc_context3(nullptr));
    check_encoding(avcodec_parameters_to_context(codec.get(), input_->streams[index]->codecpar), "opening a segment");
    codec->time_base = {1, ticks_per_second};
    return codec;
  }

  Tags tags() const { return {tag("comment"), tag("provenance")}; }

  bool read(AVPacket& packet) {
    const int status = av_read_frame(input_, &packet);
    if (status != AVERROR_EOF) check_encoding(status, "reading a segment");
    return status != AVERROR_EOF;
  }

private:
  std::string tag(const char* name) const {
    const AVDictionaryEntry* const entry = av_dict_get(input_->metadata, name, nullptr, 0);
    return entry ? entry->value : "";
  }

  std::string_view unread_;
  Owned<AVIOContext> io_;
  AVFormatContext* input_ = nullptr;
};

class Joiner {
public:
  Joiner(const SegmentReader& first, std::unique_ptr<MediaOutput> output)
      : video_{first.track(0, frames_per_second)}, audio_{first.track(1, audio_sample_rate)} {
    video_->framerate = {frames_per_second, 1};
    audio_->frame_size = packet_samples;
    muxer_.emplace(std::move(output), *video_, *audio_, Tags{});
  }

  void add(SegmentReader& segment) {
    muxer().set_tags(segment.tags());
    sound_.clear();
    for (const auto packet = own(av_packet_alloc()); segment.read(*packet); av_packet_unref(packet.get())) {
      if (packet->stream_index == 0) {
        packet->pts = packet->dts = frames_++;
        muxer().write(*video_, *packet);
      } else {
        sound_.push_back(own(av_packet_clone(packet.get())));
      }
    }
    write_sound(first_sample(frames_));
  }

  int finish() {
    const std::int64_t end = samples_to_cover(frames_);
    write_sound(end);
    // The last segment's sound may lie up to half a packet early.
    if (samples_ < end) {
      SoundEncoder silence;
      silence.finish([this](AVPacket& packet) { sound_.push_back(own(av_packet_clone(&packet))); }, end - samples_);
      write_sound(end);
    }
    muxer().finish();
    return frames_;
  }

private:
  Mp4Muxer& muxer() { return muxer_.value(); }

  void write_sound(std::int64_t end) {
    for (; !sound_.empty() && samples_ < end; sound_.pop_front()) {
      AVPacket& packet = *sound_.front();
      packet.pts = packet.dts = samples_;
      samples_ += packet.duration = std::min(packet_samples, end - samples_);
      muxer().write(*audio_, packet);
    }
  }

  Owned<AVCodecContext> video_;
  Owned<AVCodecContext> audio_;
  std::optional<Mp4Muxer> muxer_;
  std::deque<Owned<AVPacket>> sound_;  ///< What is left of it lies where the next segment's will, if one comes.
  int frames_ = 0;
  std::int64_t samples_ = 0;
};

}  // namespace

std::vector<std::string_view> pieces_of(std::string_view segment) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  for (std::size_t at = 0; at + box_header_bytes <= segment.size();) {
    if (segment.substr(at + 4, 4) == "moof") {
      pieces.push_back(segment.substr(start, at - start));
      start = at;
    }
    at += std::max<std::size_t>(box_header_bytes, AV_RB32(&segment[at]));
  }
  pieces.push_back(segment.substr(start));
  return pieces;
}

int join_segments(const std::function<std::optional<std::string>()>& next, std::unique_ptr<MediaOutput> output) {
  ffmpeg::capture_log();
  std::optional<Joiner> joiner;
  while (const std::optional<std::string> segment = next()) {
    SegmentReader reader{*segment};
    if (!joiner) joiner.emplace(reader, std::exchange(output, nullptr));
    joiner->add(reader);
  }
  return joiner ? joiner->finish() : 0;
}

}  // namespace backlot
