#include "scheduler/job/lora.hpp"

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {

BACKLOT_JSON(Lora, name, scale, file, weights, settings)

std::string Lora::digest() const {
  return sha256_hex(weights.sha256 + (settings ? settings->sha256 : "") + " " + file);
}

}  // namespace backlot
