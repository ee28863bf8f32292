#pragma once

#include <filesystem>
#include <string>

#include "scheduler/job/clip.hpp"
#include "tests/support/ranks/tensor_file.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/model.hpp"
#include "workers/models/h3/recipe.hpp"

/// For tests of adapters and recipes on the small checkpoint.
namespace backlot::test {

/// Its adapter in FastH3's form.
inline std::filesystem::path bundled() { return tiny_model() / "adapters/fast-h3.safetensors"; }

inline std::filesystem::path fixture(const std::string& name) {
  return source_path("tests/fixtures/h3/adapters/" + name + ".safetensors");
}

using h3::Recipe;

/// With the parameters that say this, in place of any that said another.
EngineOptions with(const Recipe& recipe, EngineOptions options = on_cpu());

/// The bundled adapter, as FastVideo's dense one.
TensorFile without_gates();

/// The request of tests/fixtures/h3/adapters/make.py.
ClipSpec clip();

Tensor final_latents(const EngineOptions& options, const Placement& placement = {}, const ClipSpec& spec = clip());
Tensor final_latents(h3::Model& model, const ClipSpec& spec = clip());

/// Against what diffusers computed with that adapter.
void check_against(const std::string& golden, const Tensor& latents, const std::string& precision = "float32");

/// Why the options are refused before anything is loaded.
std::string complaint(const EngineOptions& options);

std::string fingerprint_of(const EngineOptions& options, const Placement& placement = {});

}  // namespace backlot::test
