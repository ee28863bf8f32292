#include "workers/models/h3/resume.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "scheduler/models/h3.hpp"
#include "workers/engine/safetensors.hpp"

namespace backlot::h3 {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Header {
  std::array<char, 4> magic{'B', 'L', 'H', '3'};
  std::int32_t version = 1;
  std::int32_t step = 0;
  std::array<char, 64> identity{};
};

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw Failure{Blame::request, errc::bad_resume, fmt::format("the resume point {}", otherwise)};
}

}  // namespace

std::string render_identity(const std::string& fingerprint, const ClipSpec& spec) {
  std::string inputs = spec.lora_digest();
  for (const Input& input : spec.inputs) {
    const std::string role =
        input.is_reference() ? to_text({input.shape, input.start_seconds}) : std::to_string(frame_index_of(input.role));
    inputs += fmt::format(" {}:{}", role, input.object.sha256);
  }
  // Stored resume points have the two shifts in this form. Any other parameter follows the prompt, with its name.
  Json others = family().without_needless(spec.parameters);
  const auto take = [&](const char* name) {
    others.erase(name);
    return spec.parameters.number(name).value_or(0);
  };
  const std::string clip =
      fmt::format("{}{} {}x{} {} {} {} {} {} {}", fingerprint, inputs, spec.canvas().width, spec.canvas().height,
                  spec.frames, spec.steps, spec.seed, take("flow_shift"), take("audio_flow_shift"), spec.prompt);
  return tensor::digest(others.empty() ? clip : clip + to_text(others));
}

std::vector<std::byte> write_resume(const std::string& identity, int step, std::span<const float> values) {
  Header header{.step = step};
  identity.copy(header.identity.data(), header.identity.size());
  std::vector<std::byte> bytes(sizeof header + values.size_bytes());
  std::memcpy(bytes.data(), &header, sizeof header);
  std::memcpy(bytes.data() + sizeof header, values.data(), values.size_bytes());
  return bytes;
}

ResumePoint read_resume(std::span<const std::byte> bytes, const std::string& identity, int steps, std::size_t count) {
  Header header;
  require(bytes.size() >= sizeof header, "is truncated");
  std::memcpy(&header, bytes.data(), sizeof header);
  require(header.magic == Header{}.magic, "is not one of this backend's");
  require(header.version == Header{}.version,
          fmt::format("has version {}, and this release reads only {}", header.version, Header{}.version));
  require(std::ranges::equal(header.identity, identity), "belongs to another request, model or precision");
  require(header.step >= 1 && header.step <= steps, fmt::format("is at step {} of {}", header.step, steps));
  require(bytes.size() == sizeof header + count * sizeof(float), "has the wrong length");

  ResumePoint point{header.step, std::vector<float>(count)};
  std::memcpy(point.values.data(), bytes.data() + sizeof header, count * sizeof(float));
  require(std::ranges::all_of(point.values, [](float value) { return std::isfinite(value); }), "holds NaN or Inf");
  return point;
}

}  // namespace backlot::h3
