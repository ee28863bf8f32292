#pragma once

#include <cstdlib>
#include <ostream>
#include <string>

#include "workers/engine/trials/contest.hpp"

namespace backlot::tensor {

inline std::ostream& operator<<(std::ostream& out, Kernel kernel) { return out << name_of(kernel); }
inline std::ostream& operator<<(std::ostream& out, Verdict verdict) { return out << static_cast<int>(verdict); }

}  // namespace backlot::tensor

namespace backlot::test {

/// The `--kernels` of the GPU tests. With BACKLOT_KERNELS=portable they run what a B200 would.
inline std::string kernel_set() {
  const char* const set = std::getenv("BACKLOT_KERNELS");
  return set ? set : "auto";
}

/// Puts back the kernels that were in use.
class ScopedKernels {
public:
  ScopedKernels() = default;
  ScopedKernels(tensor::Operation operation, std::vector<tensor::Kernel> ranked) {
    tensor::KernelChoice choice = before_;
    choice.ranked[operation] = std::move(ranked);
    tensor::use_kernels(choice);
  }
  ScopedKernels(const ScopedKernels&) = delete;
  ScopedKernels& operator=(const ScopedKernels&) = delete;
  ~ScopedKernels() { tensor::use_kernels(before_); }

private:
  tensor::KernelChoice before_ = tensor::kernels_in_use();
};

}  // namespace backlot::test
