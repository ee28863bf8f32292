#include "api/request/media_signs.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "api/request/base64.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::size_t offset;
  std::string_view mark;
  Upload kind;
};

/// The first that fits counts.
constexpr auto signatures = std::to_array<Signature>({
    {0, "\x89PNG", Upload::image},  {0, "\xFF\xD8\xFF", Upload::image},
    {0, "GIF8", Upload::image},     {0, "II*\0"sv, Upload::image},
    {0, "MM\0*"sv, Upload::image},  {0, "<svg", Upload::image},
    {4, "JXL ", Upload::image},     {8, "WAVE", Upload::audio},
    {8, "AVI ", Upload::video},     {0, "RIFF", Upload::image},
    {4, "ftyphe", Upload::image},   {4, "ftypavi", Upload::image},
    {4, "ftypmif", Upload::image},  {4, "ftypmsf", Upload::image},
    {4, "ftypM4A", Upload::audio},  {4, "moov", Upload::video},
    {4, "mdat", Upload::video},     {4, "wide", Upload::video},
    {0, "\xFF\xFA", Upload::audio}, {0, "\xFF\xE3", Upload::audio},
    {4, "ftyp", Upload::video},     {0, "\x1A\x45\xDF\xA3", Upload::video},
    {0, "OggS", Upload::audio},     {0, "fLaC", Upload::audio},
    {0, "ID3", Upload::audio},      {8, "AIF", Upload::audio},
    {0, "\xFF\xFB", Upload::audio}, {0, "\xFF\xF3", Upload::audio},
    {0, "\xFF\xF1", Upload::audio},
});

constexpr std::string_view extensions =
    "png jpg jpeg jfif webp gif bmp tif tiff heic heif avif jxl svg mp4 m4v mov webm mkv avi mpg mpeg m3u8 "
    "wav mp3 m4a aac flac ogg opus aiff";

/// These count within a longer word too, as in imageurl.
constexpr std::array media_stems{"image", "img", "picture", "photo", "frame", "video", "audio"};
constexpr std::string_view media_words = "pic clip sound voice music speech media file upload attachment asset mask";
constexpr std::string_view input_words =
    "reference ref source src input init first last start end condition conditioning control subject character "
    "avatar face logo style pose depth";
constexpr std::string_view output_words = "output save dump callback webhook notify";

constexpr std::size_t min_blob_bytes = 1024;

bool has_media_extension(std::string_view lower) {
  for (take_before(lower, '.'); !lower.empty(); take_before(lower, '.')) {
    const auto end = std::ranges::find_if(lower, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    if (is_among({lower.begin(), end}, extensions)) return true;
  }
  return false;
}

/// Long base64 of something else is still data that was meant to be used.
bool is_blob(std::string_view text) {
  const auto has = [&](const char* letters) { return text.find_first_of(letters) != std::string_view::npos; };
  return text.size() >= min_blob_bytes && has("ABCDEFGH") && has("abcdefgh") && is_base64(text);
}

bool is_inline(std::string_view text, std::string_view lower) {
  const auto has = [&](const char* part) { return lower.find(part) != std::string_view::npos; };
  return has("data:image/") || has("data:video/") || has("data:audio/") || (lower.starts_with("data:") && has(",")) ||
         has("<svg") || kind_of_file(base64_start(text)) != Upload::unknown || is_blob(text);
}

bool is_path(std::string_view text) {
  return text.starts_with('/') || text.starts_with("./") || text.starts_with("../") || text.starts_with("~/") ||
         text.find(":\\") == 1 || text.starts_with("\\\\");
}

bool speaks_of_media(std::string_view name) {
  const std::string plain = snake_case(name);
  return has_word(name, media_words) ||
         std::ranges::any_of(media_stems, [&](const char* stem) { return plain.find(stem) != std::string::npos; });
}

}  // namespace

Upload kind_of_file(std::string_view bytes) {
  for (const auto& [offset, mark, kind] : signatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(mark)) return kind;
  }
  const bool is_bitmap = bytes.starts_with("BM") && bytes.find("\0\0\0\0"sv, 6) == 6;
  return is_bitmap ? Upload::image : Upload::unknown;
}

bool names_an_input(std::string_view name) { return speaks_of_media(name) || has_word(name, input_words); }

bool holds_media(std::string_view name, const Json& value) {
  const std::string_view key = name.substr(name.rfind('.') + 1);
  const bool refers_to_media = speaks_of_media(name) && has_word(key, "id url uri path");
  if (!value.is_string()) return value.is_binary() || (value.is_number() && refers_to_media);
  const std::string_view text = trimmed(value.get_ref<const std::string&>());
  const std::string lower = lowercase(text);
  if (is_inline(text, lower)) return true;
  if (text.empty() || has_word(name, output_words)) return false;

  const bool is_place = lower.find("://") != std::string::npos || is_path(text);
  const bool is_media_file = has_media_extension(lower);
  if (refers_to_media || (is_place && is_media_file)) return true;
  if (is_among(snake_case(key), "filename file_name")) return false;
  return (names_an_input(name) || is_among(key, "url urls uri")) && (is_place || is_media_file);
}

}  // namespace backlot::request
