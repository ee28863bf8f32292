#pragma once

#include "workers/models/h3/model.hpp"
#include "workers/models/h3/sampling.hpp"

namespace backlot::h3 {

/// The LoRAs that requests have lately chosen, each stack as a DiT that shares the model's weights.
class LoraCache {
public:
  static constexpr std::int64_t budget_bytes = std::int64_t{8} << 30;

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

  void load(const ClipSpec& spec, std::int64_t room);
  tensor::Adapter read(const Lora& lora, std::vector<Sampling>& samplings) const;

  const Model* model_;
  Plan plan_;
  std::filesystem::path folder_;
  LruCache<std::string, Stack> stacks_{budget_bytes};
};

}  // namespace backlot::h3
