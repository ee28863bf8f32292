#pragma once

#include <array>

#include "workers/engine/pin.hpp"

namespace backlot::h3 {

inline constexpr std::string_view fast_h3_commit = "bcf40ca6f457ed66f8badf13514943e390205fca";

/// FastH3's adapters, of which the profile fast-h3 takes the first. ops/pull-model has the same pins, and docs/model.md
/// says where they come from.
inline constexpr std::array<tensor::Pin, 4> adapter_pins{{
    {"FastVideo/FastVideo-FastH3-4-step-Preview-v1-LoRA/vsa-datafree/adapter_model.safetensors", fast_h3_commit,
     "42dc502a2078f166c396a1fa75f29728d1844363652d345d5ef3e2b444ed6470"},
    {"FastVideo/FastVideo-FastH3-4-step-Preview-v1-LoRA/dense-datafree/adapter_model.safetensors", fast_h3_commit,
     "4ce198c83132251b7fd0de2503823aa49c53983f068318f66cb19eaefb7fcc12"},
    {"FastVideo/FastVideo-FastH3-4-step-Preview-v1-LoRA/vsa-synthetic-step1300/adapter_model.safetensors",
     fast_h3_commit, "de6af1ea8b2f4b31a7ac3752b4836f88671199fdf277a5dd922f9cca3bea7b65"},
    {"FastVideo/FastVideo-FastH3-4-step-Preview-v1-LoRA/vsa-synthetic-step1900/adapter_model.safetensors",
     fast_h3_commit, "bbac632dffb828d99123ab06c7ff3efc246351bed63d1860b4252e61dafeaed8"},
}};

}  // namespace backlot::h3
