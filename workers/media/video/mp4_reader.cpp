#include "workers/media/video/mp4_reader.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {

void throw_damaged(std::string_view how) {
  throw Failure{Blame::request, errc::unreadable_clip, fmt::format("a video to be joined is damaged: {}", how)};
}

Mp4Reader::Mp4Reader(const std::filesystem::path& file) { open("file:" + file.string()); }

Mp4Reader::Mp4Reader(std::string_view bytes) : unread_{bytes} {
  constexpr int buffer_bytes = 64 * 1024;
  const auto read = [](void* self, std::uint8_t* room, int size) {
    std::string_view& unread = *static_cast<std::string_view*>(self);
    const std::size_t count = unread.copy(reinterpret_cast<char*>(room), size);
    unread.remove_prefix(count);
    return count > 0 ? static_cast<int>(count) : AVERROR_EOF;
  };
  auto* const buffer = static_cast<std::uint8_t*>(av_malloc(buffer_bytes));
  if (!buffer) throw std::bad_alloc{};
  io_ = ffmpeg::own(avio_alloc_context(buffer, buffer_bytes, 0, &unread_, read, nullptr, nullptr));
  open("");
}

void Mp4Reader::open(const std::string& url) {
  ffmpeg::capture_log();
  AVFormatContext* input = ffmpeg::own(avformat_alloc_context()).release();
  input->pb = io_.get();
  if (avformat_open_input(&input, url.c_str(), av_find_input_format("mp4"), nullptr) < 0) throw_damaged("it is no MP4");
  input_.reset(input);
  if (input->nb_streams != 2 || picture().codecpar->codec_id != AV_CODEC_ID_H264 ||
      sound().codecpar->codec_id != AV_CODEC_ID_AAC) {
    throw_damaged("it should have a picture in H.264 and a sound in AAC");
  }
}

Tags Mp4Reader::tags() const {
  const auto tag = [this](const char* name) -> std::string {
    const AVDictionaryEntry* const entry = av_dict_get(input_->metadata, name, nullptr, 0);
    return entry ? entry->value : "";
  };
  return {tag("comment"), tag("provenance")};
}

bool Mp4Reader::read(AVPacket& packet) {
  const int status = av_read_frame(input_.get(), &packet);
  if (status == AVERROR_EOF) return false;
  if (status < 0 || (packet.flags & AV_PKT_FLAG_CORRUPT) != 0) throw_damaged("a packet cannot be read");
  return true;
}

}  // namespace backlot
