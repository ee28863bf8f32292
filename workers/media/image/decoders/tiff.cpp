#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include <fmt/core.h>
#include <sys/mman.h>
#include <tiffio.h>

#include "scheduler/base/descriptor.hpp"
#include "workers/media/image/decoders/decoders.hpp"

namespace backlot::codecs {
namespace {

std::array<char, 256> last_error{};

void keep_error(const char* /*source*/, const char* format, va_list arguments) {
  std::vsnprintf(last_error.data(), last_error.size(), format, arguments);
}

void check(bool succeeded) {
  if (!succeeded) refuse_damaged("TIFF", last_error.data());
}

template <class Value = std::uint16_t>
Value field(TIFF* file, std::uint32_t tag) {
  Value value{};
  TIFFGetFieldDefaulted(file, tag, &value);
  return value;
}

/// How the first picture is stored.
struct Storage {
  TIFF* file;
  std::int64_t width = field<std::uint32_t>(file, TIFFTAG_IMAGEWIDTH);
  std::int64_t height = field<std::uint32_t>(file, TIFFTAG_IMAGELENGTH);
  int bits = field(file, TIFFTAG_BITSPERSAMPLE);
  int samples = field(file, TIFFTAG_SAMPLESPERPIXEL);
  int model = field(file, TIFFTAG_PHOTOMETRIC);
  int orientation = field(file, TIFFTAG_ORIENTATION);
  bool is_planar = field(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  int colours = model == PHOTOMETRIC_SEPARATED ? 4 : model == PHOTOMETRIC_RGB ? 3 : 1;

  /// Whole bytes of grey, RGB or CMYK.
  bool is_plain() const {
    return (colours > 1 || model == PHOTOMETRIC_MINISBLACK) && samples >= colours && (bits == 8 || bits == 16) &&
           field(file, TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT;
  }

  /// An extra sample of no stated kind is a saved selection, not transparency.
  int alpha_kind() const {
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetField(file, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    return count > 0 && samples > colours ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
  }
};

/// Copies `count` pixels of one plane, or of all if they are interleaved.
void copy_samples(const Storage& stored, int plane, const std::uint8_t* in, std::int64_t count, PixelLayout layout,
                  std::uint8_t* out) {
  const int in_bytes = stored.bits / 8;
  const int in_step = in_bytes * (stored.is_planar ? 1 : stored.samples);
  const int out_bytes = layout.sample_bytes();
  const int out_step = layout.bytes();
  for (int channel = 0; channel * out_bytes < out_step; ++channel) {
    const int sample = channel == layout.colours() ? stored.colours : std::min(channel, stored.colours - 1);
    if (stored.is_planar && sample != plane) continue;
    // Where there is room for one byte of two, it is the higher.
    const std::uint8_t* const from = in + (stored.is_planar ? 0 : sample * in_bytes) + in_bytes - out_bytes;
    for (int byte = 0; byte < out_bytes; ++byte) {
      for (std::int64_t x = 0; x < count; ++x)
        out[x * out_step + channel * out_bytes + byte] = from[x * in_step + byte];
    }
  }
}

/// libtiff's own conversion would lose the inks and the lower 8 bits, which a profile needs.
Raster read_plain(const Storage& stored, bool has_profile) {
  TIFF* const file = stored.file;
  const bool is_premultiplied = stored.alpha_kind() == EXTRASAMPLE_ASSOCALPHA;
  Raster raster = Raster::blank(stored.width, stored.height,
                                {.is_cmyk = stored.colours == 4,
                                 .has_alpha = stored.alpha_kind() != EXTRASAMPLE_UNSPECIFIED,
                                 .is_deep = stored.bits == 16 && has_profile && !is_premultiplied});
  raster.is_premultiplied = is_premultiplied;

  // Without tiles, each row is read as one.
  const bool is_tiled = TIFFIsTiled(file) != 0;
  const std::int64_t tile_width = is_tiled ? field<std::uint32_t>(file, TIFFTAG_TILEWIDTH) : stored.width;
  const std::int64_t tile_height = is_tiled ? field<std::uint32_t>(file, TIFFTAG_TILELENGTH) : 1;
  std::vector<std::uint8_t> tile(is_tiled ? TIFFTileSize(file) : TIFFScanlineSize(file));
  check(!tile.empty());
  for (int plane = 0; plane < (stored.is_planar ? std::min(stored.samples, stored.colours + 1) : 1); ++plane) {
    for (std::int64_t top = 0; top < stored.height; top += tile_height) {
      for (std::int64_t left = 0; left < stored.width; left += tile_width) {
        check((is_tiled ? TIFFReadTile(file, tile.data(), left, top, 0, plane)
                        : TIFFReadScanline(file, tile.data(), top, plane)) > 0);
        for (int y = 0; y < std::min(tile_height, stored.height - top); ++y) {
          copy_samples(stored, plane, &tile[y * (tile.size() / tile_height)], std::min(tile_width, stored.width - left),
                       raster.layout, raster.row(static_cast<int>(top) + y) + left * raster.layout.bytes());
        }
      }
    }
  }
  return raster;
}

/// Palettes, fewer than 8 bits, YCbCr and Lab.
Raster read_converted(const Storage& stored) {
  if (std::array<char, 1024> reason{}; !TIFFRGBAImageOK(stored.file, reason.data())) {
    refuse_image(fmt::format("this kind of TIFF image cannot be read ({}); save it as a JPEG or PNG", reason.data()));
  }
  Raster raster = Raster::blank(stored.width, stored.height, {.has_alpha = true});
  raster.is_premultiplied = true;
  // Asked for the orientation that it has, libtiff flips nothing.
  check(TIFFReadRGBAImageOriented(stored.file, stored.width, stored.height,
                                  reinterpret_cast<std::uint32_t*>(raster.pixels.data()), stored.orientation, 1) != 0);
  return raster;
}

}  // namespace

Raster read_tiff(std::string_view bytes) {
  TIFFSetErrorHandler(keep_error);
  TIFFSetWarningHandler(nullptr);
  const Descriptor copy{::memfd_create("image", 0)};
  if (!copy.write_all(bytes.data(), bytes.size()) || ::lseek(copy.get(), 0, SEEK_SET) != 0) throw std::bad_alloc{};
  const std::unique_ptr<TIFF, decltype(&TIFFCleanup)> file{TIFFFdOpen(copy.get(), "image", "r"), &TIFFCleanup};
  check(file != nullptr);
  // The first picture of a camera's raw file is a small preview.
  if ((field<std::uint32_t>(file.get(), TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0) {
    refuse_image("the file is a camera's raw image, or a TIFF that begins with a preview; export it as a JPEG");
  }

  std::uint32_t size = 0;
  const char* found = "";
  TIFFGetField(file.get(), TIFFTAG_ICCPROFILE, &size, &found);
  std::string profile{found, size};
  const Storage stored{file.get()};
  Raster raster = stored.is_plain() ? read_plain(stored, !profile.empty()) : read_converted(stored);
  raster.profile = std::move(profile);
  raster.orientation = stored.orientation;
  return raster;
}

}  // namespace backlot::codecs
