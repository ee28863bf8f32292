#include "scheduler/job/deliverable.hpp"

#include <array>
#include <utility>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

struct FileKind {
  const char* extension;
  const char* media_type;
};

FileKind file_kind(FileFormat format) {
  constexpr std::array<FileKind, 5> kinds{{{"mp4", "video/mp4"},
                                           {"mov", "video/quicktime"},
                                           {"mp4", "video/mp4"},
                                           {"webm", "video/webm"},
                                           {"wav", "audio/wav"}}};
  return kinds.at(static_cast<std::size_t>(format));
}

}  // namespace

BACKLOT_JSON_ENUM(FileFormat, "mp4", "prores", "h265", "webm", "wav")
BACKLOT_JSON(Deliverable, format, size)

std::string Deliverable::name() const {
  const auto word = Json(format).get<std::string>();
  return size == Size{} ? word : word + "-" + std::to_string(size.width) + "x" + std::to_string(size.height);
}

std::string Deliverable::extension() const { return file_kind(format).extension; }

std::string Deliverable::media_type() const { return file_kind(format).media_type; }

std::optional<FileFormat> format_named(std::string_view lower_case_word) {
  using enum FileFormat;
  constexpr std::pair<std::string_view, FileFormat> words[] = {
      {"mp4", mp4},          {"h264", mp4},   {"x264", mp4},         {"avc", mp4},   {"prores", prores},
      {"prores422", prores}, {"mov", prores}, {"quicktime", prores}, {"h265", h265}, {"x265", h265},
      {"hevc", h265},        {"webm", webm},  {"vp9", webm},         {"wav", wav},   {"wave", wav}};
  std::string bare{lower_case_word};
  std::erase_if(bare, [](char letter) { return std::string_view{" ._-"}.find(letter) != std::string_view::npos; });
  for (const auto& [word, format] : words) {
    if (word == bare) return format;
  }
  return std::nullopt;
}

int assembled_sample_rate(MediaFormat format, bool has_layers) {
  return has_layers ? editing_sample_rate : format.sample_rate;
}

}  // namespace backlot
