#include "workers/media/video/muxer.hpp"

#include <algorithm>
#include <array>
#include <numeric>

extern "C" {
#include <libavutil/opt.h>
}

namespace backlot {
namespace {

constexpr int io_buffer_bytes = 64 * 1024;

const char* ffmpeg_name(Muxer::Layout layout) {
  return std::array{"mp4", "mp4", "mov", "matroska", "webm", "wav"}.at(static_cast<std::size_t>(layout));
}

/// WebM stores the times of Opus as late as its lead-in is long, and players take that off again.
void allow_for_lead_in(const AVCodecContext& opus, AVPacket& packet) {
  // Before version 6 FFmpeg leaves that to us, and would delay the picture instead.
  if (LIBAVFORMAT_VERSION_MAJOR < 60) packet.dts = packet.pts += opus.initial_padding;
  // It takes the file's length from the stored times. Players go by the packet's own length, and its padding.
  packet.duration = std::max<std::int64_t>(0, packet.duration - opus.initial_padding);
}

}  // namespace

template <class Action>
int Muxer::Cursor::guarded(Action action) noexcept {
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

Muxer::Cursor::Cursor(Muxer& muxer, bool writes) : muxer{muxer} {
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

Muxer::Muxer(std::unique_ptr<MediaOutput> output, const AVCodecContext* video, const AVCodecContext& audio,
             const Tags& tags, Layout layout)
    : layout_{layout}, output_{std::move(output)} {
  AVFormatContext* format = nullptr;
  check(avformat_alloc_output_context2(&format, nullptr, ffmpeg_name(layout), ""), "starting a file");
  format_.reset(format);
  format->pb = writer_.io.get();
  format->flags |= AVFMT_FLAG_CUSTOM_IO;
  // The whole sound may come first, and must wait for its frames however long it is.
  format->max_interleave_delta = 0;

  // To put the index at the front, FFmpeg opens the output a second time and moves the media along.
  format->opaque = reader_.io.get();
  format->io_open = [](AVFormatContext* self, AVIOContext** io, const char*, int, AVDictionary**) {
    *io = static_cast<AVIOContext*>(self->opaque);
    return 0;
  };
  format->io_close2 = [](AVFormatContext*, AVIOContext*) { return 0; };
  if (layout == Layout::mp4 || layout == Layout::mp4_fragments || layout == Layout::quicktime) {
    set_movie_options(std::lcm(video ? video->time_base.den : 1, audio.time_base.den));
  }
  if (layout == Layout::wav) check(av_opt_set(format->priv_data, "rf64", "auto", 0), "letting a WAV pass 4 GiB");
  set_tags(tags);

  if (video) add_stream(*video);
  add_stream(audio);
  check(avformat_write_header(format, nullptr), "starting a file");
  // A disk that is already full should be found now, before any GPU time is spent.
  avio_flush(format->pb);
  check(format->pb->error, "starting a file");
}

void Muxer::set_movie_options(int time_scale) {
  const auto add_flags = [this](const char* flags) {
    check(av_opt_set(format_->priv_data, "movflags", flags, 0), "setting the movie's flags");
  };
  // Without the second FFmpeg writes only the tags that iTunes has names for.
  add_flags("+write_colr+use_metadata_tags");
  if (layout_ == Layout::mp4) add_flags("+faststart");
  if (layout_ == Layout::mp4_fragments) add_flags("+empty_moov+frag_custom+default_base_moof+skip_trailer");
  // The edit lists count in these ticks. The default, milliseconds, cannot say where a sample or a frame ends.
  check(av_opt_set_int(format_->priv_data, "movie_timescale", time_scale, 0), "setting the movie's time scale");
}

void Muxer::add_stream(const AVCodecContext& encoder) {
  AVStream* const stream = avformat_new_stream(format_.get(), nullptr);
  if (!stream) throw std::bad_alloc{};
  stream->time_base = encoder.time_base;
  stream->avg_frame_rate = encoder.framerate;
  check(avcodec_parameters_from_context(stream->codecpar, &encoder), "adding a stream");
  // Or FFmpeg would give a whole packet's length to one that allow_for_lead_in() has left with none.
  if (encoder.codec_id == AV_CODEC_ID_OPUS) stream->codecpar->frame_size = 0;
}

void Muxer::write(const AVCodecContext& encoder, AVPacket& packet) {
  const bool is_video = encoder.codec_type == AVMEDIA_TYPE_VIDEO;
  packet.stream_index = is_video ? 0 : static_cast<int>(format_->nb_streams) - 1;
  // Without this the last frame would last no time.
  if (is_video) packet.duration = 1;
  if (encoder.codec_id == AV_CODEC_ID_OPUS) allow_for_lead_in(encoder, packet);
  av_packet_rescale_ts(&packet, encoder.time_base, format_->streams[packet.stream_index]->time_base);
  check(av_interleaved_write_frame(format_.get(), &packet), "writing a file");
}

void Muxer::end_fragment() {
  check(av_interleaved_write_frame(format_.get(), nullptr), "writing a fragment");
  check(av_write_frame(format_.get(), nullptr), "writing a fragment");
  avio_flush(format_->pb);
  check(format_->pb->error, "writing a fragment");
}

void Muxer::set_tags(const Tags& tags) {
  for (const auto& [name, value] : {std::pair{"comment", tags.comment}, {"provenance", tags.provenance}}) {
    check(av_dict_set(&format_->metadata, name, value.empty() ? nullptr : value.c_str(), 0), "setting a file's tags");
  }
}

void Muxer::finish() {
  check(av_write_trailer(format_.get()), "writing a file's index");
  avio_flush(format_->pb);
  check(format_->pb->error, "writing a file's index");
  output_->commit();
}

void Muxer::check(int status, std::string_view doing) const {
  if (output_error_) std::rethrow_exception(output_error_);
  ffmpeg::check_encoding(status, doing);
}

}  // namespace backlot
