#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>

// clang-format off: jerror.h depends on jpeglib.h's settings.
#include <jerror.h>
#include <jpeglib.h>
// clang-format on

#include "workers/media/image/codecs.hpp"

namespace backlot {
namespace {

/// Encoders write about ten. Each costs a pass over the whole picture, however few bytes it has.
constexpr int max_scans = 100;

[[noreturn]] void on_error(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> reason{};
  codec->err->format_message(codec, reason.data());
  codecs::refuse_damaged("JPEG", reason.data());
}

/// libjpeg only warns of missing data, and paints the rest of the picture grey.
void on_message(j_common_ptr codec, int /*level*/) {
  if (codec->err->msg_code == JWRN_JPEG_EOF || codec->err->msg_code == JWRN_HIT_MARKER) on_error(codec);
}

void on_progress(j_common_ptr codec) {
  if (reinterpret_cast<j_decompress_ptr>(codec)->input_scan_number > max_scans) {
    codecs::refuse_damaged("JPEG", "it has too many scans");
  }
}

template <class State>
struct Codec : State {
  jpeg_error_mgr errors{};

  Codec() : State{} {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = on_error;
    errors.emit_message = on_message;
  }
  Codec(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }
};

/// Reads the segments before the picture. libjpeg could save them, but in a time that grows with the square of their
/// count.
void read_metadata(std::string_view bytes, codecs::Raster& raster) {
  constexpr std::string_view profile_mark{"ICC_PROFILE\0", 12};
  std::string_view exif;
  std::map<std::uint8_t, std::string_view> profile_parts;
  for (std::string_view rest = bytes.substr(2); rest.size() > 4 && !rest.starts_with("\xFF\xDA");) {
    // Like libjpeg, this passes over stray bytes between segments.
    if (rest[0] != '\xFF' || rest[1] == '\xFF' || rest[1] == '\0') {
      rest.remove_prefix(1);
      continue;
    }
    const std::size_t length = std::max<std::size_t>(codecs::big_endian(rest, 2, 2), 2);
    const std::string_view content = rest.substr(4, length - 2);
    if (rest[1] == '\xE1' && content.starts_with("Exif") && exif.empty()) exif = content;
    // After the mark come the part's number and the count of parts.
    if (rest[1] == '\xE2' && content.starts_with(profile_mark) && content.size() > profile_mark.size() + 2) {
      profile_parts.emplace(content[profile_mark.size()], content.substr(profile_mark.size() + 2));
    }
    rest.remove_prefix(std::min(2 + length, rest.size()));
  }
  for (const auto& [number, part] : profile_parts) raster.profile += part;
  codecs::apply_exif(exif, raster);
}

}  // namespace

codecs::Raster codecs::read_jpeg(std::string_view bytes) {
  jpeg_progress_mgr progress{.progress_monitor = on_progress};
  Codec<jpeg_decompress_struct> jpeg;
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_read_header(&jpeg, TRUE);

  const bool is_cmyk = jpeg.num_components == 4;
  Raster raster = Raster::blank(jpeg.image_width, jpeg.image_height, {.is_cmyk = is_cmyk});
  read_metadata(bytes, raster);
  jpeg.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
  jpeg_start_decompress(&jpeg);
  for (int y = 0; y < raster.size.height; ++y) {
    JSAMPROW row = raster.row(y);
    jpeg_read_scanlines(&jpeg, &row, 1);
  }
  // The inks come inverted, as Adobe's programs write them.
  if (is_cmyk) {
    for (std::uint8_t& ink : raster.pixels) ink = 255 - ink;
  }
  return raster;
}

std::string encode_jpeg(const Image& image) {
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  Codec<jpeg_compress_struct> jpeg;
  jpeg_create_compress(&jpeg);
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = image.size.width;
  jpeg.image_height = image.size.height;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 85, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < image.size.height; ++y) {
    auto* row = const_cast<JSAMPROW>(&image.rgb[3 * y * image.size.width]);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owner{bytes, &std::free};
  return {bytes, bytes + size};
}

}  // namespace backlot
