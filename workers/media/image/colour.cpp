#include "workers/media/image/colour.hpp"

#include <algorithm>
#include <cstring>
#include <memory>

#include <fmt/core.h>
#include <lcms2.h>

namespace backlot::codecs {
namespace {

using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
using Transform = std::shared_ptr<void>;

[[noreturn]] void refuse_profile() {
  refuse_image("the image's colour profile is damaged; save it again, in sRGB or without a profile");
}

Profile own(cmsHPROFILE profile) {
  if (!profile) refuse_profile();
  return {profile, &cmsCloseProfile};
}

Profile open(std::string_view bytes) {
  if (big_endian(bytes, 0, 4) > bytes.size()) refuse_profile();
  return own(cmsOpenProfileFromMem(bytes.data(), bytes.size()));
}

Transform between(const Profile& from, cmsUInt32Number from_format, const Profile& to, cmsUInt32Number to_format,
                  cmsUInt32Number flags = 0) {
  cmsHTRANSFORM transform = cmsCreateTransform(from.get(), from_format, to.get(), to_format, INTENT_PERCEPTUAL, flags);
  if (!transform) refuse_profile();
  return {transform, &cmsDeleteTransform};
}

Transform to_srgb(const Profile& source, cmsUInt32Number format, cmsUInt32Number flags = 0) {
  return between(source, format, own(cmsCreate_sRGBProfile()), TYPE_RGB_8, flags);
}

/// The many profiles of sRGB differ in their rounding, so it is known by what it does.
bool is_srgb(const Profile& profile) {
  constexpr int rounding = 3;
  constexpr std::array<std::uint8_t, 10> levels{0, 8, 16, 32, 64, 96, 128, 176, 224, 255};
  std::vector<std::uint8_t> stored;
  for (const std::uint8_t red : levels) {
    for (const std::uint8_t green : levels) {
      for (const std::uint8_t blue : levels) stored.insert(stored.end(), {red, green, blue});
    }
  }
  std::vector<std::uint8_t> shown(stored.size());
  cmsDoTransform(to_srgb(profile, TYPE_RGB_8, cmsFLAGS_NOOPTIMIZE).get(), stored.data(), shown.data(),
                 stored.size() / 3);
  return std::ranges::equal(stored, shown, [](int a, int b) { return std::abs(a - b) <= rounding; });
}

bool is_grey(const Raster& raster) {
  const PixelLayout layout = raster.layout;
  for (std::size_t at = 0; at < raster.pixels.size(); at += layout.bytes()) {
    const std::uint8_t* const pixel = &raster.pixels[at];
    const int red = layout.sample(pixel, 0);
    if (red != layout.sample(pixel, 1) || red != layout.sample(pixel, 2)) return false;
  }
  return true;
}

RowConverter without_profile(PixelLayout layout) {
  return [layout](const std::uint8_t* stored, std::span<std::uint8_t> rgb) {
    if (layout.bytes() == 3) return static_cast<void>(std::memcpy(rgb.data(), stored, rgb.size()));
    for (auto out = rgb.begin(); out != rgb.end(); stored += layout.bytes()) {
      for (int channel = 0; channel < 3; ++channel) {
        const int value = layout.sample(stored, channel);
        *out++ = layout.is_cmyk ? ((255 - value) * (255 - layout.sample(stored, 3)) + 127) / 255 : value;
      }
    }
  };
}

/// Through a table of every level. lcms would interpolate between a few, which bends the shadows.
RowConverter through_grey_profile(const Profile& profile, PixelLayout layout) {
  const int step = layout.is_deep ? 1 : 257;
  std::vector<std::uint16_t> levels;
  for (int level = 0; level <= 0xFFFF; level += step) levels.push_back(level);
  std::vector<std::array<std::uint8_t, 3>> shown(levels.size());
  cmsDoTransform(to_srgb(profile, TYPE_GRAY_16, cmsFLAGS_NOOPTIMIZE).get(), levels.data(), shown.data(), levels.size());
  const auto is_kept = [](int level, const auto& rgb) { return std::abs((level >> 8) - rgb[1]) <= 1; };
  if (std::ranges::equal(levels, shown, is_kept)) return without_profile(layout);
  return [layout, shown = std::move(shown)](const std::uint8_t* stored, std::span<std::uint8_t> rgb) {
    for (auto out = rgb.begin(); out != rgb.end(); stored += layout.bytes()) {
      out = std::fill_n(out, 3, shown[layout.is_deep ? PixelLayout::deep_sample(stored, 0) : stored[0]][1]);
    }
  };
}

/// For 16 bits, lcms either interpolates in a grid, which is far off at the edge of sRGB, or takes 15 s for a photo.
/// In a profile of curves and a matrix the light of the channels adds up, so a table for each is exact and quick.
RowConverter through_deep_matrix(const Profile& profile, PixelLayout layout) {
  constexpr int levels = 1 << 14;
  using Light = std::array<float, 3>;
  const Profile linear = open(profile_of(srgb_primaries, 1));
  std::vector<Light> ramps(3 * levels);
  std::vector<Light> greys(levels);
  for (int level = 0; level < levels; ++level) {
    greys[level].fill(static_cast<float>(level) / (levels - 1));
    for (int channel = 0; channel < 3; ++channel) ramps[channel * levels + level][channel] = greys[level][0];
  }
  std::vector<Light> lights(ramps.size());
  cmsDoTransform(between(profile, TYPE_RGB_FLT, linear, TYPE_RGB_FLT).get(), ramps.data(), lights.data(), ramps.size());
  std::vector<std::array<std::uint8_t, 3>> shown(levels);
  cmsDoTransform(to_srgb(linear, TYPE_RGB_FLT).get(), greys.data(), shown.data(), levels);

  return [=](const std::uint8_t* stored, std::span<std::uint8_t> rgb) {
    for (auto out = rgb.begin(); out != rgb.end(); stored += layout.bytes()) {
      const auto light = [&](int of) { return lights[of * levels + (PixelLayout::deep_sample(stored, of) >> 2)]; };
      const Light red = light(0), green = light(1), blue = light(2);
      for (int channel = 0; channel < 3; ++channel) {
        // Each of the three holds the light of black.
        const float sum = red[channel] + green[channel] + blue[channel] - 2 * lights[0][channel];
        *out++ = shown[sum > 0 ? static_cast<int>(std::min(sum, 1.0F) * (levels - 1)) : 0][1];
      }
    }
  };
}

RowConverter through_profile(const Profile& profile, PixelLayout layout) {
  if (layout.is_deep && !cmsIsCLUT(profile.get(), INTENT_PERCEPTUAL, LCMS_USED_AS_INPUT) && !layout.is_cmyk) {
    return through_deep_matrix(profile, layout);
  }
  const cmsUInt32Number format = COLORSPACE_SH(layout.is_cmyk ? PT_CMYK : PT_RGB) | CHANNELS_SH(layout.colours()) |
                                 EXTRA_SH(layout.has_alpha ? 1 : 0) | BYTES_SH(layout.sample_bytes());
  const Transform transform = to_srgb(profile, format);
  return [transform](const std::uint8_t* stored, std::span<std::uint8_t> rgb) {
    cmsDoTransform(transform.get(), stored, rgb.data(), rgb.size() / 3);
  };
}

std::optional<Primaries> primaries_of(int code) {
  switch (code) {
    case 0:
    case 1:
    case 2:
      return srgb_primaries;
    case 4:
      return Primaries{0.31, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08};  // NTSC of 1953
    case 5:
      return Primaries{0.3127, 0.329, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06};  // PAL
    case 6:
    case 7:
      return Primaries{0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07};  // NTSC
    case 9:
      return Primaries{0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046};  // BT.2020
    case 11:
      return Primaries{0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06};  // DCI-P3
    case 12:
      return Primaries{0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06};  // Display P3
    case 22:
      return Primaries{0.3127, 0.329, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077};  // EBU 3213
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string profile_of(const Primaries& primaries, std::optional<double> gamma) {
  constexpr int piecewise = 4;
  constexpr std::array<double, 5> srgb_curve{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
  const std::unique_ptr<cmsToneCurve, decltype(&cmsFreeToneCurve)> curve{
      gamma ? cmsBuildGamma(nullptr, *gamma) : cmsBuildParametricToneCurve(nullptr, piecewise, srgb_curve.data()),
      &cmsFreeToneCurve};
  const std::array curves{curve.get(), curve.get(), curve.get()};
  const auto point = [&](int index) { return cmsCIExyY{primaries[2 * index], primaries[2 * index + 1], 1}; };
  const cmsCIExyY white = point(0);
  const cmsCIExyYTRIPLE corners{point(1), point(2), point(3)};
  const Profile profile = own(cmsCreateRGBProfile(&white, &corners, curves.data()));

  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile.get(), nullptr, &size);
  std::string bytes(size, '\0');
  if (!cmsSaveProfileToMem(profile.get(), bytes.data(), &size)) refuse_profile();
  return bytes;
}

std::string profile_of_codes(int primaries, int transfer) {
  refuse_hdr(transfer);
  // Browsers show the curves of television cameras as sRGB's.
  constexpr std::array like_srgb{0, 1, 2, 6, 7, 11, 12, 13, 14, 15};
  std::optional<double> gamma;
  if (transfer == 4) gamma = 2.2;
  if (transfer == 5) gamma = 2.8;
  if (transfer == 8) gamma = 1;
  const std::optional<Primaries> corners = primaries_of(primaries);
  if (!corners || (!gamma && std::ranges::count(like_srgb, transfer) == 0)) {
    refuse_image(fmt::format("the image's colour space (primaries {}, transfer {}) is not supported; save it in sRGB",
                             primaries, transfer));
  }
  return corners == srgb_primaries && !gamma ? "" : profile_of(*corners, gamma);
}

void refuse_hdr(int transfer) {
  constexpr int pq = 16;
  constexpr int hlg = 18;
  if (transfer != pq && transfer != hlg) return;
  refuse_image(fmt::format("the image is in high dynamic range ({}), and videos are not; export it as SDR, in sRGB",
                           transfer == pq ? "PQ" : "HLG"));
}

RowConverter converter_to_srgb(const Raster& raster) {
  const PixelLayout layout = raster.layout;
  if (raster.profile.empty()) return without_profile(layout);
  const Profile profile = open(raster.profile);
  // After the tag's type and four zeros come the primaries and the transfer.
  std::array<std::uint8_t, 12> codes{};
  cmsReadRawTag(profile.get(), cmsSigcicpTag, codes.data(), codes.size());
  refuse_hdr(codes[9]);
  const cmsColorSpaceSignature space = cmsGetColorSpace(profile.get());
  if (layout.is_cmyk ? space == cmsSigCmykData : space == cmsSigRgbData && !is_srgb(profile)) {
    return through_profile(profile, layout);
  }
  if (space == cmsSigGrayData && !layout.is_cmyk && is_grey(raster)) return through_grey_profile(profile, layout);
  return without_profile(layout);
}

}  // namespace backlot::codecs
