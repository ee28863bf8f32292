#pragma once

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/group.hpp"

/// What a backend puts around its model: refusals, the Failures for libtorch's errors, and its GPU's memory.
namespace backlot::tensor {

inline void refuse_unless(bool holds, ErrorCode code, const char* param, const std::string& message) {
  if (!holds) throw Failure{Blame::request, code, message, param};
}

inline void require_even_sides(Size size) {
  const auto [width, height] = size;
  refuse_unless(width > 0 && height > 0 && width % 2 == 0 && height % 2 == 0, errc::invalid_value, "size",
                fmt::format("the sides of a picture must be even and positive, not {}x{}", width, height));
}

inline Failure failure_from(const c10::Error& error) {
  const bool memory = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr;
  return {Blame::group, memory ? errc::out_of_memory : errc::engine_error, error.what_without_backtrace()};
}

/// Throws what libtorch throws as a Failure.
template <class Action>
auto with_failures(const Action& action) try {
  return action();
} catch (const c10::Error& error) {
  throw failure_from(error);
}

/// The same, with a load's remedy for too little memory.
template <class Action>
auto loading(Action action) {
  try {
    return action();
  } catch (const c10::OutOfMemoryError& error) {
    throw Failure{Blame::group, errc::out_of_memory,
                  fmt::format("the model does not fit on this GPU; use --precision bf16 or int8, or a larger GPU. {}",
                              error.what_without_backtrace())};
  } catch (const c10::Error& error) {
    throw failure_from(error);
  }
}

/// What the weights leave free on the group's fullest GPU. A CPU is taken to have room for anything.
inline std::int64_t free_bytes(const Group& group) {
  constexpr std::int64_t plenty = std::int64_t{1} << 48;
  return std::ranges::min(group.mesh().poll(group.device().is_cuda() ? gpu_memory(group.device()).available : plenty));
}

/// Gives a GPU's cached memory back once the model that used it is gone, or has failed to load.
class MemoryReturn {
public:
  explicit MemoryReturn(at::Device device) : device_{device} {}
  MemoryReturn(const MemoryReturn&) = delete;
  MemoryReturn& operator=(const MemoryReturn&) = delete;
  ~MemoryReturn() {
    try {
      if (device_.is_cuda()) trim_gpu_memory(device_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a GPU that has faulted is freed by our exit.
    }
  }

private:
  at::Device device_;
};

}  // namespace backlot::tensor
