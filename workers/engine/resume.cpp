#include "workers/engine/resume.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

static_assert(std::endian::native == std::endian::little);

struct ResumeHeader {
  std::array<char, 4> mark{};
  std::int32_t version = 1;
  std::int32_t step = 0;
  std::array<char, 64> identity{};
};

void require_of_resume(bool holds, std::string_view otherwise) {
  if (!holds) throw Failure{Blame::request, errc::bad_resume, fmt::format("the resume point {}", otherwise)};
}

}  // namespace

std::vector<std::byte> write_resume(const RenderIdentity& identity, int step, std::span<const float> values) {
  ResumeHeader header{.mark = identity.mark, .step = step};
  identity.digest.copy(header.identity.data(), header.identity.size());
  std::vector<std::byte> bytes(sizeof header + values.size_bytes());
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(bytes.data() + sizeof header, values.data(), values.size_bytes());
  return bytes;
}

ResumePoint read_resume(std::span<const std::byte> bytes, const RenderIdentity& identity, int steps,
                        const std::function<std::size_t(int)>& values_after) {
  ResumeHeader header;
  require_of_resume(bytes.size() >= sizeof header, "is truncated");
  std::memcpy(&header, bytes.data(), sizeof header);
  require_of_resume(header.mark == identity.mark, "is not one of this backend's");
  require_of_resume(
      header.version == ResumeHeader{}.version,
      fmt::format("has version {}, and this release reads only {}", header.version, ResumeHeader{}.version));
  require_of_resume(std::ranges::equal(header.identity, identity.digest),
                    "belongs to another request, model or precision");
  require_of_resume(header.step >= 1 && header.step <= steps, fmt::format("is at step {} of {}", header.step, steps));
  const std::size_t count = values_after(header.step);
  require_of_resume(bytes.size() == sizeof header + count * sizeof(float), "has the wrong length");

  ResumePoint point{header.step, std::vector<float>(count)};
  std::memcpy(point.values.data(), bytes.data() + sizeof header, count * sizeof(float));
  require_of_resume(std::ranges::all_of(point.values, [](float value) { return std::isfinite(value); }),
                    "holds NaN or Inf");
  return point;
}

}  // namespace backlot::tensor
