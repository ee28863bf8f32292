#pragma once

#include "scheduler/job/clip.hpp"
#include "workers/engine/lru_cache.hpp"
#include "workers/engine/merge.hpp"

namespace backlot::tensor {

inline constexpr std::int64_t lora_budget_bytes = std::int64_t{8} << 30;
inline constexpr const char* own_profile = "an operator can give it a profile of its own, with `adapter`";

[[noreturn]] void refuse_lora(const Lora& lora, std::string_view why);

/// How a model's LoRAs are read.
struct LoraReader {
  std::filesystem::path folder;
  at::ScalarType type = at::kFloat;
  std::function<Adapter(const Lora&, const std::filesystem::path&)> read;
  std::function<bool(const std::string& parameter)> stays_on_host = [](const std::string&) { return false; };

  /// With what they will take of a device. Throws the request's Failure if one is unusable, or they exceed `room`.
  std::pair<std::vector<Adapter>, std::int64_t> operator()(const std::vector<Lora>& loras, std::int64_t room) const;
};

/// The LoRAs that requests have lately chosen. A Stack is a transformer with some, which shares the model's weights.
template <class Stack>
class LoraStacks {
public:
  /// For a clip that leaves `room` bytes of the device to LoRAs. It frees others to stay within that, and gives null
  /// if the clip has none. `build` makes a Stack of the adapters.
  template <class Build>
  const Stack* stack_for(const ClipSpec& spec, std::int64_t room, const LoraReader& reader, const Build& build) {
    const std::string digest = spec.lora_digest();
    stacks_.find(digest);  // It is then the last to go.
    stacks_.shrink_to(room);
    if (!spec.loras.empty() && !stacks_.find(digest)) {
      room = std::min(room, lora_budget_bytes);
      auto [adapters, bytes] = reader(spec.loras, room);
      stacks_.shrink_to(room - bytes);
      stacks_.keep(digest, build(std::move(adapters)), bytes);
    }
    return stacks_.find(digest);
  }

private:
  LruCache<std::string, Stack> stacks_{lora_budget_bytes};
};

}  // namespace backlot::tensor
