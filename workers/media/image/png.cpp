#include <memory>

#include <png.h>
#include <zlib.h>

#include "workers/media/image/codecs.hpp"
#include "workers/media/image/colour.hpp"

namespace backlot {
namespace {

using namespace codecs;

/// Those of printers, the largest, have a few megabytes.
constexpr uLongf max_profile_bytes = 16 << 20;

struct Reader {
  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, png_const_charp reason) { refuse_damaged("PNG", reason); },
      [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);

  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  std::optional<std::string_view> chunk(std::string_view name) const {
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(png, info, &chunks);
    for (const png_unknown_chunk& chunk : std::span{chunks, chunks + count}) {
      if (reinterpret_cast<const char*>(chunk.name) == name) return {{reinterpret_cast<char*>(chunk.data), chunk.size}};
    }
    return std::nullopt;
  }
};

void read_more(png_structp png, png_bytep out, std::size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (rest.size() < count) refuse_damaged("PNG", "the file ends early");
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), count));
}

/// The chunk holds a name, a zero, the method of compression and the profile.
std::string unpack_profile(std::string_view chunk) {
  chunk.remove_prefix(std::min(chunk.find('\0') + 2, chunk.size()));
  const auto room = std::make_unique_for_overwrite<Bytef[]>(max_profile_bytes);
  uLongf size = max_profile_bytes;
  if (uncompress(room.get(), &size, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) != Z_OK) {
    refuse_damaged("PNG", "its colour profile cannot be unpacked");
  }
  return {room.get(), room.get() + size};
}

/// In the order of precedence that the format lays down.
std::string profile_in(const Reader& reader) {
  if (const auto codes = reader.chunk("cICP")) {
    const auto code = [&](std::size_t at) { return static_cast<int>(big_endian(*codes, at, 1)); };
    std::string profile = profile_of_codes(code(0), code(1));
    if (code(3) == 0) refuse_image("the PNG image has the narrow range of video; save it in full range, in sRGB");
    return profile;
  }
  if (const auto packed = reader.chunk("iCCP")) return unpack_profile(*packed);
  if (reader.chunk("sRGB")) return {};

  const auto fraction = [&](std::string_view name, std::size_t index) {
    return static_cast<double>(big_endian(reader.chunk(name).value_or(""), 4 * index, 4)) / 100'000;
  };
  Primaries primaries = srgb_primaries;
  for (std::size_t i = 0; i < primaries.size() && fraction("cHRM", 1) > 0; ++i) primaries[i] = fraction("cHRM", i);
  // Programs write 1/2.2 when they mean sRGB's curve.
  const double power = fraction("gAMA", 0);
  const auto gamma = power == 0 || std::abs(power - 1 / 2.2) < 0.005 ? std::nullopt : std::optional{1 / power};
  return primaries == srgb_primaries && !gamma ? "" : profile_of(primaries, gamma);
}

}  // namespace

Raster codecs::read_png(std::string_view bytes) {
  const Reader reader;
  const auto [png, info] = std::pair{reader.png, reader.info};
  if (!info) throw std::bad_alloc{};
  png_set_read_fn(png, &bytes, read_more);
  // Compressed text is of no use here, and could unpack to gigabytes.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
  // These are wanted as they are: libpng does not know the first, and would drop a damaged profile with a warning.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS,
                              reinterpret_cast<png_const_bytep>("cICP\0iCCP\0sRGB\0cHRM\0gAMA"), 5);
  png_read_info(png, info);
  std::string profile = profile_in(reader);

  png_set_expand(png);
  // The lower 8 bits matter only to a profile, which may stretch them.
  profile.empty() ? png_set_strip_16(png) : png_set_swap(png);
  png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  Raster raster =
      Raster::blank(png_get_image_width(png, info), png_get_image_height(png, info),
                    {.has_alpha = png_get_channels(png, info) == 4, .is_deep = png_get_bit_depth(png, info) == 16});
  raster.profile = std::move(profile);
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < raster.size.height; ++y) png_read_row(png, raster.row(y), nullptr);
  }
  png_read_end(png, info);

  png_uint_32 length = 0;
  png_bytep exif = nullptr;
  if (png_get_eXIf_1(png, info, &length, &exif)) apply_exif({reinterpret_cast<char*>(exif), length}, raster);
  return raster;
}

std::string encode_png(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.size.width),
                .height = static_cast<png_uint_32>(image.size.height),
                .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (!png_image_write_to_memory(&png, bytes.data(), &size, 0, image.rgb.data(), 0, nullptr)) throw std::bad_alloc{};
  bytes.resize(size);
  return bytes;
}

}  // namespace backlot
