#include "api/request/media_source.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "api/request/base64.hpp"
#include "api/request/media_signs.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

MediaKind media_kind_of(Upload upload) {
  if (upload == Upload::unknown) return MediaKind::unknown;
  return upload == Upload::image ? MediaKind::image : upload == Upload::video ? MediaKind::video : MediaKind::audio;
}

Content decoded(std::string_view text, bool is_base64, std::string_view param, const LongValues& long_values) {
  Spool bytes;
  Base64Decoder decode{text, param};
  long_values.for_each_piece(
      text, [&](std::string_view piece) { bytes.add(is_base64 ? decode(piece) : decode_escapes(piece)); });
  return std::move(bytes).finish();
}

void read_data_url(std::string_view url, const LongValues& long_values, MediaSource& media) {
  const std::string head = lowercase(trimmed(take_before(url, ',').substr(0, 256)));
  if (url.empty()) {
    refuse(errc::invalid_image, media.param,
           fmt::format("{} has no data; it should be like data:image/png;base64,...", media.param));
  }
  for (const MediaKind kind : {MediaKind::image, MediaKind::video, MediaKind::audio}) {
    if (head.starts_with("data:" + name_of(kind))) media.kind = kind;
  }
  media.file = decoded(url, head.ends_with("base64"), media.param, long_values);
}

bool is_id(std::string_view text, std::string_view prefix) {
  constexpr std::size_t least_digits = 16;
  return text.starts_with(prefix) && text.size() >= prefix.size() + least_digits && text.size() <= 64 &&
         std::ranges::all_of(text.substr(prefix.size()), [](unsigned char digit) { return std::isxdigit(digit) != 0; });
}

void read_text(std::string_view text, const LongValues& long_values, MediaSource& media) {
  constexpr std::size_t longest_name = 256;
  const std::string start = lowercase(text.substr(0, 16));
  const std::size_t scheme_end = start.find("://");
  const std::string_view after_scheme = scheme_end == std::string::npos ? "" : text.substr(scheme_end + 3);
  if (start.starts_with("http://") || start.starts_with("https://")) {
    media.url = text;
  } else if (start.starts_with("data:")) {
    read_data_url(text, long_values, media);
  } else if (start.starts_with("asset://") && !after_scheme.empty()) {
    media.asset = after_scheme.substr(0, longest_name);
  } else if (start.starts_with("mm_file://")) {
    media.asset =
        fmt::format("{}{}", is_id(after_scheme, "asset_") ? "" : "asset_", after_scheme.substr(0, longest_name));
  } else if (is_id(text, "asset_")) {
    media.asset = text;
  } else if (is_id(text, "video_") || (start.starts_with("video://") && !after_scheme.empty())) {
    media.video = start.starts_with("video_") ? text : after_scheme.substr(0, longest_name);
    media.kind = MediaKind::video;
  } else if (start.starts_with("base64://")) {
    media.file = decoded(after_scheme, true, media.param, long_values);
  } else if (kind_of_file(base64_start(text)) != Upload::unknown) {
    media.file = decoded(text, true, media.param, long_values);
  } else {
    refuse(errc::invalid_image, media.param,
           fmt::format("{} is '{}', but the server reads no paths; upload the file (with curl, -F name=@file), or send "
                       "a data URL, an http(s) URL, or asset:// and the name of an asset",
                       media.param, excerpt(text)));
  }
}

}  // namespace

MediaKind media_kind_of(std::string_view start) { return media_kind_of(kind_of_file(start)); }

MediaSource read_media_source(const Field& source, const LongValues& long_values) {
  MediaSource media{.param = source.name};
  if (source.value.is_binary()) {
    const Json::binary_t& upload = source.value.get_binary();
    media.file = long_values.whole_file({reinterpret_cast<const char*>(upload.data()), upload.size()});
    media.kind = media_kind_of(static_cast<Upload>(upload.subtype()));
  } else if (source.value.is_string()) {
    read_text(trimmed(source.text()), long_values, media);
  } else {
    source.reject("an uploaded file, a data URL, an http(s) URL, or the id of an asset or a video");
  }
  if (const MediaKind found = media_kind_of(media.file.read(0, 64)); found != MediaKind::unknown) media.kind = found;
  return media;
}

}  // namespace backlot::request
