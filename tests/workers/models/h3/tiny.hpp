#pragma once

#include <filesystem>
#include <string>

#include "tests/support/files.hpp"
#include "workers/contract/options.hpp"

namespace backlot::test {

inline std::filesystem::path tiny_model() { return source_path("ops/models/tiny"); }
inline std::filesystem::path tiny_original() { return source_path("tests/fixtures/h3/tiny-original"); }
inline std::filesystem::path golden_path(const std::string& file) {
  return source_path("tests/fixtures/h3/golden") / file;
}

inline EngineOptions on_cpu(const std::filesystem::path& model = tiny_model(),
                            const std::string& precision = "float32") {
  return {.model = model, .device = "cpu", .precision = precision, .cpu_threads = 1};
}

inline EngineOptions on_gpu(const std::filesystem::path& model = tiny_model(), const std::string& precision = "bf16") {
  return {.model = model, .device = "cuda", .precision = precision, .share_gpu = true, .cpu_threads = 1};
}

}  // namespace backlot::test
