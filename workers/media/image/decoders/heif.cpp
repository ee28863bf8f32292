#include <algorithm>
#include <memory>

#include <fmt/core.h>
#include <libheif/heif.h>

#include "workers/media/image/colour.hpp"
#include "workers/media/image/decoders/decoders.hpp"

namespace backlot::codecs {
namespace {

struct Release {
  void operator()(heif_context* file) const { heif_context_free(file); }
  void operator()(heif_image_handle* handle) const { heif_image_handle_release(handle); }
  void operator()(heif_image* image) const { heif_image_release(image); }
  void operator()(heif_color_profile_nclx* codes) const { heif_nclx_color_profile_free(codes); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Release>;

void check(const heif_error& error, std::string_view format) {
  if (error.code == heif_error_Ok) return;
  std::string_view reason = error.message;
  reason = reason.substr(0, reason.find('\n'));
  if (error.code != heif_error_Unsupported_feature && error.code != heif_error_Unsupported_filetype) {
    refuse_damaged(format, reason);
  }
  refuse_image(fmt::format("this kind of {} image cannot be read ({}); save it as a JPEG or PNG", format, reason));
}

/// A file may have both a profile and code points, and then the profile counts.
std::string profile_of(const heif_image_handle* handle, std::string_view format) {
  heif_color_profile_nclx* found = nullptr;
  const heif_error error = heif_image_handle_get_nclx_color_profile(handle, &found);
  if (error.code != heif_error_Color_profile_does_not_exist) check(error, format);
  const Owned<heif_color_profile_nclx> codes{found};
  if (codes) refuse_hdr(codes->transfer_characteristics);

  std::string profile(heif_image_handle_get_raw_color_profile_size(handle), '\0');
  if (profile.empty()) return codes ? profile_of_codes(codes->color_primaries, codes->transfer_characteristics) : "";
  check(heif_image_handle_get_raw_color_profile(handle, profile.data()), format);
  return profile;
}

Owned<heif_image> decode(const heif_image_handle* handle, heif_colorspace space, heif_chroma chroma,
                         std::string_view format) {
  heif_image* decoded = nullptr;
  check(heif_decode_image(handle, &decoded, space, chroma, nullptr), format);
  return Owned<heif_image>{decoded};
}

/// As RGB planes, unless it is grey in video's limited range, which libheif would not widen.
Owned<heif_image> decode_planes(const heif_image_handle* handle, std::string_view format) {
  heif_color_profile_nclx* found = nullptr;
  heif_image_handle_get_nclx_color_profile(handle, &found);
  if (const Owned<heif_color_profile_nclx> codes{found}; codes && !codes->full_range_flag) {
    Owned<heif_image> stored = decode(handle, heif_colorspace_undefined, heif_chroma_undefined, format);
    const heif_colorspace space = heif_image_get_colorspace(stored.get());
    const bool is_rgb = space == heif_colorspace_RGB && heif_image_get_chroma_format(stored.get()) == heif_chroma_444;
    if (is_rgb || space == heif_colorspace_monochrome) return stored;
  }
  return decode(handle, heif_colorspace_RGB, heif_chroma_444, format);
}

void copy_plane(const heif_image* image, heif_channel channel, int index, Raster& raster, std::string_view format) {
  if (Size{heif_image_get_width(image, channel), heif_image_get_height(image, channel)} != raster.size) {
    refuse_damaged(format, "its channels differ in size");
  }
  int stride = 0;
  const std::uint8_t* const plane = heif_image_get_plane_readonly(image, channel, &stride);
  const int brightest = (1 << heif_image_get_bits_per_pixel_range(image, channel)) - 1;
  const PixelLayout layout = raster.layout;
  const std::int64_t full = layout.is_deep ? 0xFFFF : 0xFF;
  std::vector<std::uint16_t> scaled(brightest + 1);
  const bool is_limited = channel == heif_channel_Y && brightest >= 0xFF;
  const int black = is_limited ? 16 * (brightest + 1) / 256 : 0;
  const int span = is_limited ? 219 * (brightest + 1) / 256 : brightest;
  for (int level = 0; level <= brightest; ++level) {
    scaled[level] = (std::clamp(level - black, 0, span) * full + span / 2) / span;
  }
  for (int y = 0; y < raster.size.height; ++y) {
    const std::uint8_t* const in = plane + static_cast<std::size_t>(y) * stride;
    std::uint8_t* out = raster.row(y) + index * layout.sample_bytes();
    for (int x = 0; x < raster.size.width; ++x, out += layout.bytes()) {
      const int value = scaled[brightest > 0xFF ? (in[2 * x + 1] << 8 | in[2 * x]) & brightest : in[x] & brightest];
      out[0] = value;
      if (layout.is_deep) out[1] = value >> 8;
    }
  }
}

}  // namespace

Raster read_heif(std::string bytes, std::string_view format) {
  // Any EXIF orientation only repeats this one.
  const int orientation = simplify_heif_index(bytes);
  const Owned<heif_context> file{heif_context_alloc()};
  check(heif_context_read_from_memory_without_copy(file.get(), bytes.data(), bytes.size(), nullptr), format);
  heif_image_handle* primary = nullptr;
  check(heif_context_get_primary_image_handle(file.get(), &primary), format);
  const Owned<heif_image_handle> handle{primary};
  check_size(heif_image_handle_get_ispe_width(primary), heif_image_handle_get_ispe_height(primary));
  std::string profile = profile_of(primary, format);

  const Owned<heif_image> image = decode_planes(primary, format);
  const heif_image* const decoded = image.get();
  std::array channels{heif_channel_R, heif_channel_G, heif_channel_B, heif_channel_Alpha};
  if (heif_image_get_colorspace(decoded) == heif_colorspace_monochrome)
    std::fill_n(channels.begin(), 3, heif_channel_Y);
  const bool has_alpha = heif_image_has_channel(decoded, heif_channel_Alpha) != 0;
  const bool is_premultiplied = heif_image_handle_is_premultiplied_alpha(primary) != 0;
  const bool is_deep =
      heif_image_get_bits_per_pixel_range(decoded, channels[0]) > 8 && !profile.empty() && !is_premultiplied;
  Raster raster = Raster::blank(heif_image_get_width(decoded, channels[0]), heif_image_get_height(decoded, channels[0]),
                                {.has_alpha = has_alpha, .is_deep = is_deep});
  for (int i = 0; i < (has_alpha ? 4 : 3); ++i) copy_plane(decoded, channels[i], i, raster, format);
  raster.is_premultiplied = is_premultiplied;
  raster.profile = std::move(profile);
  raster.orientation = orientation;
  return raster;
}

}  // namespace backlot::codecs
