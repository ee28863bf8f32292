#pragma once

#include <optional>
#include <string>

#include "scheduler/job/input.hpp"

namespace backlot {

inline constexpr std::size_t max_loras = 4;
/// PEFT's settings lie beside an adapter under this name.
inline constexpr const char* lora_settings_file = "adapter_config.json";

/// An adapter that a request chose, as its files were when the job was accepted.
struct Lora {
  std::string name;
  double scale = 1;
  std::string file;  ///< Its path within --lora-dir. Some adapters tell what they are only by that.
  StoredObject weights;
  std::optional<StoredObject> settings;

  /// Of all that decides what it does at a scale of 1.
  std::string digest() const;

  bool operator==(const Lora&) const = default;
};

BACKLOT_DECLARE_JSON(Lora);

}  // namespace backlot
