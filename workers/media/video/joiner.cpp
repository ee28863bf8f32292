#include "workers/media/video/joiner.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>

#include "workers/media/video/encoders.hpp"
#include "workers/media/video/fragment_encoder.hpp"
#include "workers/media/video/mp4_reader.hpp"
#include "workers/media/video/muxer.hpp"
#include "workers/media/video/parameter_sets.hpp"

namespace backlot {
namespace {

/// x264 shows a frame at most this many places before the one in which it stores it.
constexpr int max_reordering = 2;
/// The header of a track counts them in five bits.
constexpr std::size_t max_sequence_sets = 31;

std::string_view header_of(const auto& codec) {
  return {reinterpret_cast<const char*>(codec.extradata), static_cast<std::size_t>(codec.extradata_size)};
}

ParameterSets sets_of(const Mp4Reader& piece) { return ParameterSets::from_box(header_of(*piece.picture().codecpar)); }

/// Describes a track as its encoder would have.
ffmpeg::Owned<AVCodecContext> describe_track(const AVStream& stream, int ticks_per_second) {
  auto codec = ffmpeg::own(avcodec_alloc_context3(nullptr));
  ffmpeg::check_encoding(avcodec_parameters_to_context(codec.get(), stream.codecpar), "describing a track");
  codec->time_base = {1, ticks_per_second};
  return codec;
}

void set_header(AVCodecContext& codec, std::string_view header) {
  av_freep(static_cast<void*>(&codec.extradata));
  codec.extradata = static_cast<std::uint8_t*>(av_mallocz(header.size() + AV_INPUT_BUFFER_PADDING_SIZE));
  if (!codec.extradata) throw std::bad_alloc{};
  codec.extradata_size = static_cast<int>(header.size());
  std::memcpy(codec.extradata, header.data(), header.size());
}

}  // namespace

class Joiner::Tracks {
public:
  /// `sets` are those of all the pieces.
  Tracks(std::unique_ptr<MediaOutput> output, MediaFormat format, const Mp4Reader& first, const ParameterSets& sets)
      : format_{format},
        delay_{sets.may_reorder() ? max_reordering : 0},
        video_{describe_track(first.picture(), format.fps)},
        audio_{describe_track(first.sound(), format.sample_rate)} {
    set_header(*video_, sets.box());
    video_->framerate = {format.fps, 1};
    audio_->frame_size = packet_samples;
    muxer_.emplace(std::move(output), video_.get(), *audio_, Tags{});
  }

  int frames() const { return frames_; }

  void add(Mp4Reader& piece) {
    muxer().set_tags(piece.tags());
    sound_.clear();
    const int first_frame = frames_;
    std::optional<std::int64_t> start;  // A piece begins with the frame that is shown first.
    for (const auto packet = ffmpeg::own(av_packet_alloc()); piece.read(*packet); av_packet_unref(packet.get())) {
      if (packet->stream_index == 0) {
        if (!start) start = packet->pts;
        packet->pts = first_frame + av_rescale_q(packet->pts - *start, piece.picture().time_base, video_->time_base);
        packet->dts = frames_++ - delay_;
        muxer().write(*video_, *packet);
      } else {
        // A whole video's sound begins with the encoder's lead-in, which is decoded but not played.
        if (first_frame == 0 && packet->pts < 0) samples_ = -packet_samples;
        keep_sound(*packet);
      }
      write_sound(first_sample(frames_, format_));
    }
    fill_sound(first_sample(frames_, format_));
  }

  void finish() {
    fill_sound(format_.samples_to_cover(frames_));
    muxer().finish();
  }

private:
  Muxer& muxer() { return muxer_.value(); }

  void keep_sound(const AVPacket& packet) { sound_.push_back(ffmpeg::own(av_packet_clone(&packet))); }

  void write_sound(std::int64_t end) {
    for (; !sound_.empty() && samples_ < end; sound_.pop_front()) {
      AVPacket& packet = *sound_.front();
      packet.pts = packet.dts = samples_;
      samples_ += packet.duration = std::min(packet_samples, end - samples_);
      muxer().write(*audio_, packet);
    }
  }

  /// A piece's sound may lie up to half a packet early, and an older video's may end before its picture.
  void fill_sound(std::int64_t end) {
    write_sound(end);
    if (samples_ >= end) return;
    SoundEncoder silence{format_};
    silence.finish([this](AVPacket& packet) { keep_sound(packet); }, end - samples_);
    write_sound(end);
  }

  MediaFormat format_;
  int delay_;
  ffmpeg::Owned<AVCodecContext> video_;
  ffmpeg::Owned<AVCodecContext> audio_;
  std::optional<Muxer> muxer_;
  /// What is left of it after a piece lies where the next piece's will, if one comes.
  std::deque<ffmpeg::Owned<AVPacket>> sound_;
  int frames_ = 0;
  std::int64_t samples_ = 0;
};

Joiner::Joiner(std::unique_ptr<MediaOutput> output, MediaFormat format) : output_{std::move(output)}, format_{format} {}

Joiner::~Joiner() = default;

void Joiner::add(const std::filesystem::path& video, std::string_view segment) {
  invariant(!tracks_, "a finished video is the first piece");
  Mp4Reader first{video};
  Mp4Reader second{segment};
  ParameterSets sets = sets_of(first);
  sets.add(sets_of(second));
  tracks_ = std::make_unique<Tracks>(std::move(output_), format_, first, sets);
  tracks_->add(first);
  tracks_->add(second);
}

void Joiner::add(std::string_view segment) {
  Mp4Reader piece{segment};
  if (!tracks_) tracks_ = std::make_unique<Tracks>(std::move(output_), format_, piece, sets_of(piece));
  tracks_->add(piece);
}

int Joiner::frames() const { return tracks_ ? tracks_->frames() : 0; }

void Joiner::finish() {
  if (tracks_) tracks_->finish();
}

EncoderSettings settings_to_follow(const std::filesystem::path& video, Size size, MediaFormat format,
                                   const EncoderSettings& usual) {
  const ParameterSets sets = sets_of(Mp4Reader{video});
  const auto under_id = [&](std::size_t id) {
    EncoderSettings settings = usual;
    settings.options["x264-params"] = "sync-lookahead=0:sps-id=" + std::to_string(id);
    return settings;
  };
  const auto is_known = [&](const EncoderSettings& settings) {
    const PictureEncoder encoder{size, format.fps, settings};
    return sets.includes(ParameterSets::from_stream(header_of(encoder.codec())));
  };
  // Ids are given out in turn.
  const std::size_t new_id = sets.sequence.size();
  for (std::size_t id = 0; id < new_id; ++id) {
    if (is_known(under_id(id))) return under_id(id);
  }
  if (is_known(live_settings(usual.crf))) return live_settings(usual.crf);
  if (new_id >= max_sequence_sets) {
    throw Failure{Blame::request, errc::too_large,
                  "the video has been extended under as many encoder settings as an MP4 can hold; start a new video "
                  "from its last frame"};
  }
  return under_id(new_id);
}

}  // namespace backlot
