#include "workers/engine/loras.hpp"

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/contract/inputs.hpp"

namespace backlot::tensor {
namespace {

/// A client reads it, so it loses the worker's path.
std::string without_folder(std::string message, const std::string& folder) {
  for (std::size_t at = 0; (at = message.find(folder)) != std::string::npos;) message.erase(at, folder.size());
  return message;
}

/// Joining query, key and value pads their factors with zeros, and a group's waves each have a copy of one: about twice
/// their own size.
std::int64_t device_bytes(const Adapter& adapter, const LoraReader& reader) {
  std::int64_t values = 0;
  for (const auto& [name, change] : adapter.changes) {
    if (reader.stays_on_host(name)) continue;
    if (change.up.defined()) values += 2 * (change.up.numel() + change.down.numel());
    for (const Tensor& whole : {change.delta, change.replacement}) values += whole.defined() ? whole.numel() : 0;
  }
  return values * static_cast<std::int64_t>(at::elementSize(reader.type));
}

}  // namespace

void refuse_lora(const Lora& lora, std::string_view why) {
  throw Failure{Blame::request, errc::invalid_lora, fmt::format("the LoRA '{}' cannot be used: {}", lora.name, why),
                "loras"};
}

std::pair<std::vector<Adapter>, std::int64_t> LoraReader::operator()(const std::vector<Lora>& loras,
                                                                     std::int64_t room) const {
  std::vector<Adapter> adapters;
  std::int64_t bytes = 0;
  for (const Lora& lora : loras) {
    try {
      adapters.push_back(read(lora, path_of(lora, folder)));
    } catch (const Failure& failure) {
      if (failure.error().blame == Blame::request) throw;
      refuse_lora(lora, without_folder(failure.error().message, folder / lora.digest() / ""));
    }
    bytes += device_bytes(adapters.back(), *this);
    if (bytes <= room) continue;
    refuse_lora(lora, fmt::format("with it the LoRAs take {} MiB of a GPU, and this clip leaves them {} MiB; ask for a "
                                  "smaller clip or fewer LoRAs, or {}",
                                  bytes >> 20, std::max<std::int64_t>(room, 0) >> 20, own_profile));
  }
  return {std::move(adapters), bytes};
}

}  // namespace backlot::tensor
