// A safetensors file.

#include "workers/engine/safetensors.hpp"

#include <string>

#include "scheduler/base/error.hpp"
#include "tests/fuzz/target.hpp"
#include "workers/group/blob.hpp"

void fuzz(std::string_view input) {
  const backlot::Blob file = backlot::Blob::copy_of(input);
  const backlot::tensor::SafetensorsFile parsed{"/proc/self/fd/" + std::to_string(file.fd())};
  for (const auto& [name, tensor] : parsed.tensors()) {
    const std::size_t offset = tensor.bytes.data() - static_cast<const std::byte*>(tensor.mapping.get());
    backlot::invariant(offset <= input.size() && tensor.bytes.size() <= input.size() - offset,
                       "a tensor lies in its file");
  }
}
