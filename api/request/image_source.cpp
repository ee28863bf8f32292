#include "api/request/image_source.hpp"

#include <fmt/core.h>

#include "api/request/base64.hpp"
#include "api/request/media_signs.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

std::string from_data_url(std::string_view url, std::string_view param) {
  const std::string head = lowercase(trimmed(take_before(url, ',').substr(0, 256)));
  if (head.starts_with("data:video/") || head.starts_with("data:audio/")) refuse_references(param);
  if (url.empty()) {
    refuse(errc::invalid_image, param,
           fmt::format("{} has no data; it should be like data:image/png;base64,...", param));
  }
  return head.ends_with("base64") ? decode_base64(url, param) : decode_escapes(url);
}

}  // namespace

void refuse_references(std::string_view param) {
  refuse(errc::unsupported_task, param,
         "reference-conditioned generation (Ref2VA) is not supported; only a first and a last frame can be given");
}

ImageInput read_image_source(const Field& source) {
  ImageInput image{.param = source.name};
  if (source.value.is_binary()) {
    const Json::binary_t& upload = source.value.get_binary();
    if (const auto kind = static_cast<Upload>(upload.subtype()); kind == Upload::video || kind == Upload::audio) {
      refuse_references(source.name);
    }
    image.bytes.assign(upload.begin(), upload.end());
    return image;
  }
  if (!source.value.is_string()) source.reject("an uploaded image, a data URL or an http(s) URL");

  const std::string_view text = trimmed(source.text());
  const std::string start = lowercase(text.substr(0, 8));
  if (start.starts_with("http://") || start.starts_with("https://")) {
    image.url = text;
  } else if (start.starts_with("data:")) {
    image.bytes = from_data_url(text, source.name);
  } else if (const Upload kind = kind_of_file(base64_start(text)); kind != Upload::unknown) {
    if (kind != Upload::image) refuse_references(source.name);
    image.bytes = decode_base64(text, source.name);
  } else {
    refuse(errc::invalid_image, source.name,
           fmt::format("{} is '{}', but the server reads no paths; upload the file (with curl, -F name=@file), or send "
                       "a data URL or an http(s) URL",
                       source.name, excerpt(text)));
  }
  return image;
}

}  // namespace backlot::request
