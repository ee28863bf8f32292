#include "workers/media/image/codecs.hpp"
#include "workers/media/image/colour.hpp"

namespace backlot::codecs {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t orientation_tag = 0x0112;
constexpr std::size_t camera_directory_tag = 0x8769;
constexpr std::size_t colour_space_tag = 0xA001;
constexpr std::size_t rules_directory_tag = 0xA005;
constexpr std::size_t rules_tag = 0x0001;
constexpr std::size_t not_srgb = 0xFFFF;

struct Exif {
  std::string_view bytes;

  std::size_t number(std::size_t at, std::size_t width) const {
    return bytes.starts_with("MM") ? big_endian(bytes, at, width) : little_endian(bytes, at, width);
  }

  /// Where a tag's entry is, or 0.
  std::size_t find(std::size_t directory, std::size_t tag) const {
    for (std::size_t entry = directory + 2, left = directory == 0 ? 0 : number(directory, 2); left > 0;
         --left, entry += 12) {
      if (number(entry, 2) == tag) return entry;
    }
    return 0;
  }

  std::size_t value(std::size_t directory, std::size_t tag) const {
    constexpr std::size_t long_type = 4;
    const std::size_t entry = find(directory, tag);
    return entry == 0 ? 0 : number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
  }
};

/// Cameras embed no profile for it. They name the set of rules, R03, that their file follows.
bool is_adobe_rgb(const Exif& exif, std::size_t camera) {
  const std::size_t rules = exif.find(exif.value(camera, rules_directory_tag), rules_tag);
  return exif.value(camera, colour_space_tag) == not_srgb && rules != 0 &&
         big_endian(exif.bytes, rules + 8, 3) == big_endian("R03", 0, 3);
}

}  // namespace

void apply_exif(std::string_view block, Raster& raster) {
  const Exif exif{block.starts_with("Exif\0\0"sv) ? block.substr(6) : block};
  const std::size_t directory = exif.number(4, 4);
  raster.orientation = static_cast<int>(exif.value(directory, orientation_tag));
  if (raster.profile.empty() && is_adobe_rgb(exif, exif.value(directory, camera_directory_tag))) {
    constexpr Primaries adobe{0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06};
    raster.profile = profile_of(adobe, 563.0 / 256);
  }
}

}  // namespace backlot::codecs
