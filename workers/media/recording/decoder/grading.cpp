#include "workers/media/recording/decoder/grading.hpp"

#include <algorithm>
#include <cmath>

namespace backlot::recording {
namespace {

constexpr double white_nits = 203;
constexpr double hlg_peak_nits = 1000;
constexpr double display_gamma = 2.4;
constexpr int code_steps = 4095;

bool is_high_range(AVColorTransferCharacteristic transfer) {
  return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
}

/// From BT.2100. HLG gives the scene's light, from 0 to 1, and the others a display's, where 1 is white.
double light_for(AVColorTransferCharacteristic transfer, double signal) {
  if (transfer == AVCOL_TRC_ARIB_STD_B67) {
    return signal <= 0.5 ? signal * signal / 3 : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
  }
  if (transfer != AVCOL_TRC_SMPTE2084) return std::pow(signal, display_gamma);
  const double root = std::pow(signal, 1 / 78.84375);
  return 10000 / white_nits *
         std::pow(std::max(0.0, root - 0.8359375) / (18.8515625 - 18.6875 * root), 1 / 0.1593017578125);
}

std::array<std::array<float, 3>, 3> matrix_for(const AVFrame& frame) {
  const bool is_untagged = frame.color_primaries == AVCOL_PRI_UNSPECIFIED;
  if (frame.color_primaries == AVCOL_PRI_BT2020 || is_untagged) {
    return {{{1.6605F, -0.5876F, -0.0728F}, {-0.1246F, 1.1329F, -0.0083F}, {-0.0182F, -0.1006F, 1.1187F}}};
  }
  if (frame.color_primaries == AVCOL_PRI_SMPTE432) {
    return {{{1.2249F, -0.2249F, 0}, {-0.0421F, 1.0421F, 0}, {-0.0196F, -0.0786F, 1.0983F}}};
  }
  return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

}  // namespace

bool Grading::is_needed(const AVFrame& frame) {
  return is_high_range(frame.color_trc) || frame.color_primaries == AVCOL_PRI_BT2020 ||
         frame.color_primaries == AVCOL_PRI_SMPTE432;
}

Grading::Grading(const AVFrame& frame) : transfer_{frame.color_trc}, to_bt709_{matrix_for(frame)} {
  for (int sample = 0; sample <= UINT16_MAX; ++sample) {
    light_of_.push_back(static_cast<float>(light_for(transfer_, 1.0 * sample / UINT16_MAX)));
  }
  for (int step = 0; step <= code_steps; ++step) {
    code_of_.push_back(
        static_cast<std::uint8_t>(std::lround(255 * std::pow(1.0 * step / code_steps, 2 / display_gamma))));
  }
}

Grading::Colour Grading::to_ordinary_light(Colour light) const {
  constexpr float knee = 0.75;
  float gain = 1;
  if (transfer_ == AVCOL_TRC_ARIB_STD_B67) {
    const float luminance = 0.2627F * light[0] + 0.6780F * light[1] + 0.0593F * light[2];
    gain = static_cast<float>(hlg_peak_nits / white_nits) * std::pow(luminance, 0.2F);
  }
  Colour ordinary{};
  for (int row = 0; row < 3; ++row) {
    ordinary[row] = gain * (to_bt709_[row][0] * light[0] + to_bt709_[row][1] * light[1] + to_bt709_[row][2] * light[2]);
  }
  const float top = std::ranges::max(ordinary);
  if (!is_high_range(transfer_) || top <= knee) return ordinary;
  const float pressed = knee + (1 - knee) * (top - knee) / (top - knee + 1 - knee);
  for (float& channel : ordinary) channel *= pressed / top;
  return ordinary;
}

std::vector<std::uint8_t> Grading::operator()(const std::vector<std::uint16_t>& pixels) const {
  std::vector<std::uint8_t> graded(pixels.size());
  for (std::size_t at = 0; at < pixels.size(); at += 3) {
    const Colour light =
        to_ordinary_light({light_of_[pixels[at]], light_of_[pixels[at + 1]], light_of_[pixels[at + 2]]});
    for (int channel = 0; channel < 3; ++channel) {
      graded[at + channel] = code_of_[static_cast<int>(code_steps * std::sqrt(std::clamp(light[channel], 0.F, 1.F)))];
    }
  }
  return graded;
}

}  // namespace backlot::recording
