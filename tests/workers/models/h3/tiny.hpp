#pragma once

#include <filesystem>
#include <string>

#include "scheduler/models/h3.hpp"
#include "tests/support/files.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "workers/contract/options.hpp"

namespace backlot::test {

using h3::LatentShape;

inline std::filesystem::path tiny_model() { return source_path("ops/models/tiny"); }
inline std::filesystem::path tiny_original() { return source_path("tests/fixtures/h3/tiny-original"); }
inline std::filesystem::path golden_path(const std::string& file) {
  return source_path("tests/fixtures/h3/golden") / file;
}

inline std::filesystem::path reference_golden_path(const std::string& file) {
  return source_path("tests/fixtures/h3/golden-ref") / file;
}

inline EngineOptions for_references(EngineOptions options) {
  options.parameters.set("with_references", true);
  return options;
}

inline EngineOptions on_cpu(const std::filesystem::path& model = tiny_model(),
                            const std::string& precision = "float32") {
  return {.model = model, .device = "cpu", .cpu_threads = 1, .parameters = {{{"precision", precision}}}};
}

inline EngineOptions on_gpu(const std::filesystem::path& model = tiny_model(), const std::string& precision = "bf16") {
  return {.model = model,
          .device = "cuda",
          .share_gpu = true,
          .cpu_threads = 1,
          .parameters = {{{"precision", precision}, {"kernels", kernel_set()}}}};
}

/// With a first and a last frame.
inline ClipSpec with_keyframes(ClipSpec spec) {
  spec.add_keyframe(InputRole::first_frame, {.sha256 = "first"});
  spec.add_keyframe(InputRole::last_frame, {.sha256 = "last"});
  return spec;
}

}  // namespace backlot::test
