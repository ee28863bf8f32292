#include "workers/media/video/mp4_muxer.hpp"

#include <numeric>

extern "C" {
#include <libavutil/opt.h>
}

namespace backlot {
namespace {

constexpr int io_buffer_bytes = 64 * 1024;
constexpr int video_stream = 0;
constexpr int audio_stream = 1;

}  // namespace

template <class Action>
int Mp4Muxer::Cursor::guarded(Action action) noexcept {
  if (muxer.output_error_) return AVERROR(EIO);
  try {
    const std::size_t count = action(*muxer.output_);
    position += static_cast<std::int64_t>(count);
    return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
  } catch (...) {
    muxer.output_error_ = std::current_exception();
    return AVERROR(EIO);
  }
}

Mp4Muxer::Cursor::Cursor(Mp4Muxer& muxer, bool writes) : muxer{muxer} {
  const auto read = [](void* self, std::uint8_t* bytes, int count) {
    auto& cursor = *static_cast<Cursor*>(self);
    return cursor.guarded([&](MediaOutput& output) { return output.read(cursor.position, {bytes, bytes + count}); });
  };
  // The bytes became const in FFmpeg 7.
  const auto write = [](void* self, auto* bytes, int count) -> int {
    auto& cursor = *static_cast<Cursor*>(self);
    return cursor.guarded([&](MediaOutput& output) {
      output.write(cursor.position, {bytes, bytes + count});
      return count;
    });
  };
  const auto seek = [](void* self, std::int64_t offset, int whence) -> std::int64_t {
    if (whence != SEEK_SET) return AVERROR(ENOSYS);
    return static_cast<Cursor*>(self)->position = offset;
  };
  auto* const buffer = static_cast<std::uint8_t*>(av_malloc(io_buffer_bytes));
  if (!buffer) throw std::bad_alloc{};
  io = ffmpeg::own(avio_alloc_context(buffer, io_buffer_bytes, writes, this, read, write, seek));
}

Mp4Muxer::Mp4Muxer(std::unique_ptr<MediaOutput> output, const AVCodecContext& video, const AVCodecContext& audio,
                   const Tags& tags, Layout layout)
    : output_{std::move(output)} {
  AVFormatContext* format = nullptr;
  check(avformat_alloc_output_context2(&format, nullptr, "mp4", ""), "starting an MP4");
  format_.reset(format);
  format->pb = writer_.io.get();
  format->flags |= AVFMT_FLAG_CUSTOM_IO;
  // The whole sound comes first, and must wait for its frames however long it is.
  format->max_interleave_delta = 0;

  // To put the index at the front, FFmpeg opens the output a second time and moves the media along.
  format->opaque = reader_.io.get();
  format->io_open = [](AVFormatContext* self, AVIOContext** io, const char*, int, AVDictionary**) {
    *io = static_cast<AVIOContext*>(self->opaque);
    return 0;
  };
  format->io_close2 = [](AVFormatContext*, AVIOContext*) { return 0; };
  const char* const flags = layout == Layout::index_first
                                ? "+write_colr+faststart"
                                : "+write_colr+empty_moov+frag_custom+default_base_moof+skip_trailer";
  check(av_opt_set(format->priv_data, "movflags", flags, 0), "setting the MP4's flags");
  // The edit lists count in these ticks. The default, milliseconds, cannot say where a sample or a frame ends.
  check(av_opt_set_int(format->priv_data, "movie_timescale", std::lcm(video.time_base.den, audio.time_base.den), 0),
        "setting the MP4's time scale");
  // Without this FFmpeg writes only the tags that iTunes has names for.
  check(av_opt_set(format->priv_data, "movflags", "+use_metadata_tags", 0), "setting the MP4's flags");
  set_tags(tags);

  add_stream(video);
  add_stream(audio);
  check(avformat_write_header(format, nullptr), "starting an MP4");
  // A disk that is already full should be found now, before any GPU time is spent.
  avio_flush(format->pb);
  check(format->pb->error, "starting an MP4");
}

void Mp4Muxer::add_stream(const AVCodecContext& encoder) {
  AVStream* const stream = avformat_new_stream(format_.get(), nullptr);
  if (!stream) throw std::bad_alloc{};
  stream->time_base = encoder.time_base;
  stream->avg_frame_rate = encoder.framerate;
  check(avcodec_parameters_from_context(stream->codecpar, &encoder), "adding a stream");
}

void Mp4Muxer::write(const AVCodecContext& encoder, AVPacket& packet) {
  packet.stream_index = encoder.codec_type == AVMEDIA_TYPE_VIDEO ? video_stream : audio_stream;
  // Without this the last frame would last no time.
  if (packet.stream_index == video_stream) packet.duration = 1;
  av_packet_rescale_ts(&packet, encoder.time_base, format_->streams[packet.stream_index]->time_base);
  check(av_interleaved_write_frame(format_.get(), &packet), "writing the MP4");
}

void Mp4Muxer::end_fragment() {
  check(av_interleaved_write_frame(format_.get(), nullptr), "writing a fragment");
  check(av_write_frame(format_.get(), nullptr), "writing a fragment");
  avio_flush(format_->pb);
  check(format_->pb->error, "writing a fragment");
}

void Mp4Muxer::set_tags(const Tags& tags) {
  for (const auto& [name, value] : {std::pair{"comment", tags.comment}, {"provenance", tags.provenance}}) {
    check(av_dict_set(&format_->metadata, name, value.empty() ? nullptr : value.c_str(), 0), "setting the MP4's tags");
  }
}

void Mp4Muxer::finish() {
  check(av_write_trailer(format_.get()), "writing the MP4's index");
  avio_flush(format_->pb);
  check(format_->pb->error, "writing the MP4's index");
  output_->commit();
}

void Mp4Muxer::check(int status, std::string_view doing) const {
  if (output_error_) std::rethrow_exception(output_error_);
  ffmpeg::check_encoding(status, doing);
}

}  // namespace backlot
