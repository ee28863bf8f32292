#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "workers/media/ffmpeg.hpp"

namespace backlot::recording {

/// Brings high dynamic range (PQ or HLG) and wide gamuts to BT.709. As BT.2408 has it, 203 nits are white. Highlights
/// keep their hue, and are pressed into the top quarter.
class Grading {
public:
  static bool is_needed(const AVFrame& frame);
  explicit Grading(const AVFrame& frame);

  /// 16-bit RGB to 8-bit RGB.
  std::vector<std::uint8_t> operator()(const std::vector<std::uint16_t>& pixels) const;

private:
  using Colour = std::array<float, 3>;

  Colour to_ordinary_light(Colour light) const;

  AVColorTransferCharacteristic transfer_;
  std::array<Colour, 3> to_bt709_;
  std::vector<float> light_of_;        ///< By sample.
  std::vector<std::uint8_t> code_of_;  ///< By the square root of light, which keeps the shadows' steps small.
};

}  // namespace backlot::recording
