#include "workers/engine/pin.hpp"

#include <fmt/core.h>

#include "workers/engine/merge.hpp"
#include "workers/engine/safetensors.hpp"

namespace backlot::tensor {

void hold_to(const Pin& pin, Adapter& adapter) {
  adapter.sha256 = std::async(std::launch::deferred, [pin, file = adapter.file, sha256 = adapter.sha256] {
    if (sha256.get() == pin.sha256) return sha256.get();
    throw_bad_file(file,
                   fmt::format("its SHA-256 is {0}, but this adapter is pinned to {1}. Delete {2} if it is "
                               "damaged, and run: ops/pull-model --adapter {3}. To use another revision on "
                               "purpose, pass --adapter {3}@REVISION",
                               sha256.get(), pin.sha256, std::filesystem::weakly_canonical(file).string(), pin.name));
  });
}

}  // namespace backlot::tensor
