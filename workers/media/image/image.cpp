#include "workers/media/image/image.hpp"

#include <fmt/core.h>

#include "workers/group/process.hpp"
#include "workers/media/image/codecs.hpp"
#include "workers/media/image/image_process.hpp"

namespace backlot {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, std::size_t offset, std::string_view mark) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(mark);
}

bool mentions(std::string_view bytes, std::string_view mark, std::size_t within = 1024) {
  return bytes.substr(0, within).find(mark) != std::string_view::npos;
}

/// One of those that backlot-image reads, or nothing.
std::string_view delegated_format(std::string_view bytes) {
  if (has_at(bytes, 4, "ftyp")) {
    const std::size_t brands = codecs::big_endian(bytes, 0, 4);
    if (mentions(bytes, "avif", brands) || mentions(bytes, "avis", brands)) return "AVIF";
    if (mentions(bytes, "hei", brands) || mentions(bytes, "mif1", brands) || mentions(bytes, "msf1", brands))
      return "HEIC";
  }
  for (const std::string_view mark : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (bytes.starts_with(mark)) return "TIFF";
  }
  if (bytes.starts_with("GIF8")) return "GIF";
  return bytes.starts_with("BM") && has_at(bytes, 12, "\0\0"sv) ? "BMP" : "";
}

/// What people send by mistake.
std::string_view foreign_format(std::string_view bytes) {
  if (has_at(bytes, 4, "ftyp")) return "a video";
  constexpr std::pair<std::string_view, std::string_view> starts[] = {
      {"8BPS", "a Photoshop document"},          {"%PDF", "a PDF document"},
      {"\xFF\x0A", "a JPEG XL image"},           {"\0\0\0\x0CJXL "sv, "a JPEG XL image"},
      {"\0\0\0\x0CjP  "sv, "a JPEG 2000 image"}, {"\0\0\1\0"sv, "an ICO icon"},
      {"\x1A\x45\xDF\xA3", "a video"},           {"PK\3\4", "a ZIP archive"},
  };
  for (const auto& [mark, name] : starts) {
    if (bytes.starts_with(mark)) return name;
  }
  for (const std::string_view mark : {"<html", "<!DOCTYPE html", "<!doctype html"}) {
    if (mentions(bytes, mark)) return "a web page (HTML)";
  }
  if (mentions(bytes, "<svg")) return "an SVG drawing";
  return bytes.empty() ? "empty" : "in no image format that is known here";
}

}  // namespace

void check_image_bytes(std::size_t count) {
  if (count <= max_image_bytes) return;
  codecs::refuse_image(fmt::format("the image has {} bytes; the limit is {} MiB", count, max_image_bytes >> 20));
}

Image decode_image(std::string_view bytes) {
  using namespace codecs;
  check_image_bytes(bytes.size());
  if (bytes.starts_with("\x89PNG")) return to_image(read_png(bytes));
  if (bytes.starts_with("\xFF\xD8\xFF")) return to_image(read_jpeg(bytes));
  if (bytes.starts_with("RIFF") && has_at(bytes, 8, "WEBP")) return to_image(read_webp(bytes));
  if (const std::string_view format = delegated_format(bytes); !format.empty()) {
    return decode_in_process({program_folder() / "backlot-image", std::string{format}}, format, bytes);
  }
  refuse_image(
      fmt::format("the file is {}; send a PNG, JPEG, WebP, HEIC, AVIF, TIFF, GIF or BMP image", foreign_format(bytes)));
}

}  // namespace backlot
