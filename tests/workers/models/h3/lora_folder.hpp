#pragma once

#include "tests/support/ranks/recorder.hpp"
#include "tests/workers/models/h3/adapters.hpp"

/// For tests of the LoRAs that requests choose.
namespace backlot::test {

/// A worker's folder of LoRAs.
class LoraFolder {
public:
  Lora add(const std::filesystem::path& file, double scale = 1) const;
  Lora add(const std::string& name, const TensorFile& file, double scale = 1) const {
    return add(file.write(folder_ / (name + ".safetensors")), scale);
  }
  std::filesystem::path path() const { return folder_ / "loras"; }

private:
  TempDir folder_;
};

Recorder render_with(GenerationBackend& backend, const std::vector<Lora>& loras,
                     std::span<const std::byte> resume = {});
Tensor latents_in(const Recorder& recorder);
Tensor latents_with(EngineOptions options, const LoraFolder& folder, const std::vector<Lora>& loras, int ranks = 1);

/// Changes every parameter whose name has `piece`: a matrix by factors, or by a whole difference, and the rest by one.
TensorFile changing(std::string_view piece, double size, bool by_factors = true, int seed = 1);

}  // namespace backlot::test
