#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace backlot::tensor {

/// A render's state between steps, as it is stored. All numbers are little-endian:
///
///     the model's mark, 4 bytes | version, 4 bytes | finished steps, 4 bytes | identity, 64 bytes | values, float32
struct ResumePoint {
  int step = 0;
  std::vector<float> values;
};

/// Whose resume points they are.
struct RenderIdentity {
  std::array<char, 4> mark{};
  std::string digest;  ///< Of the model, and of all in the spec that decides the latents.

  bool operator==(const RenderIdentity&) const = default;
};

std::vector<std::byte> write_resume(const RenderIdentity& identity, int step, std::span<const float> values);

/// Throws the request's "bad_resume" unless `bytes` are of this very render, which has `steps` steps, and hold as many
/// finite values as it has after their step.
ResumePoint read_resume(std::span<const std::byte> bytes, const RenderIdentity& identity, int steps,
                        const std::function<std::size_t(int step)>& values_after);

}  // namespace backlot::tensor
