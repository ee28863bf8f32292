#pragma once

#include "workers/engine/loras.hpp"
#include "workers/models/h3/model.hpp"
#include "workers/models/h3/sampling.hpp"

namespace backlot::h3 {

/// The LoRAs that requests have lately chosen, each stack as a DiT that shares the model's weights.
class LoraCache {
public:
  /// The model must keep its partition for as long as this lives.
  LoraCache(const Model& model, Plan plan, std::filesystem::path folder);

  /// For a clip that leaves `room` bytes of the device to LoRAs. It frees others to stay within that.
  /// Throws the request's Failure if its LoRAs do not suit the model, its schedule or the room.
  Denoiser denoiser_for(const ClipSpec& spec, const Schedule& schedule, std::int64_t room);

private:
  struct Stack {
    Denoiser denoiser;
    std::vector<Sampling> samplings;  ///< What each LoRA says that it was made for.
  };

  tensor::Adapter read(const Lora& lora, const std::filesystem::path& path, std::vector<Sampling>& samplings) const;

  const Model* model_;
  Plan plan_;
  std::filesystem::path folder_;
  tensor::LoraStacks<Stack> stacks_;
};

}  // namespace backlot::h3
