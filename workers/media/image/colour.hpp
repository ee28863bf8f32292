#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>

#include "workers/media/image/raster.hpp"

/// Every way in which a file can state its colours becomes an ICC profile. Errors are the request's "invalid_image".
namespace backlot::codecs {

/// The x and y of white, red, green and blue.
using Primaries = std::array<double, 8>;
inline constexpr Primaries srgb_primaries{0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06};

/// Light is a sample to the power of `gamma`. Without one, it follows sRGB's curve.
std::string profile_of(const Primaries& primaries, std::optional<double> gamma);

/// From the code points of ITU-T H.273, which PNG's cICP and HEIF's nclx hold.
std::string profile_of_codes(int primaries, int transfer);

/// Refuses the code points of PQ and HLG, for which no one rendering in sRGB is the right one.
void refuse_hdr(int transfer);

/// Fills `rgb` with as many pixels as it has room for, and leaves out their alpha.
using RowConverter = std::function<void(const std::uint8_t* stored, std::span<std::uint8_t> rgb)>;

/// Samples that are sRGB already stay as they are. So do those whose profile is for another kind of sample, as in any
/// viewer.
RowConverter converter_to_srgb(const Raster& raster);

}  // namespace backlot::codecs
