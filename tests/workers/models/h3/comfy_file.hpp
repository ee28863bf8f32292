#pragma once

#include "tests/support/ranks/tensor_file.hpp"
#include "tests/workers/models/h3/tiny.hpp"

/// A small transformer in each of ComfyUI's forms. tests/fixtures/h3/comfyui/make.py has the peers read these files.
namespace backlot::test {

/// From a folder in the diffusers layout.
TensorFile stacked_file(const std::filesystem::path& folder = tiny_model() / "transformer");

/// With a table of 8 coordinates at `points` timesteps, and AdaLN layers in float16. Comfy-Org's keep no basis.
TensorFile pruned(TensorFile file, std::int64_t points = 1025, bool with_basis = false);

/// With the blocks' matrices in rotated INT8, and their AdaLN layers too unless those are pruned. The rotation's runs
/// are as long as the width allows. A row's largest integer is `top`, which a quantiser in bf16 does not keep at 127.
TensorFile in_int8(TensorFile file, int top = 127, std::int64_t longest_run = 256);

/// ComfyUI's `comfy_quant`.
Tensor marker(const std::string& json);

inline EngineOptions with_file(const std::filesystem::path& transformer, EngineOptions options = on_cpu()) {
  options.parameters.set("transformer", transformer.string());
  return options;
}

inline EngineOptions in_precision(const char* precision, EngineOptions options) {
  options.parameters.set("precision", precision);
  return options;
}

inline TensorFile without_keys(TensorFile file, std::string_view piece) {
  std::erase_if(file.tensors, [&](const auto& entry) { return entry.first.find(piece) != std::string::npos; });
  return file;
}

/// Files that last as long as a test.
class ComfyFolder {
public:
  EngineOptions add(const TensorFile& file, const std::string& name = "h3_fl2va",
                    const EngineOptions& options = on_cpu()) const {
    return with_file(file.write(path(name)), options);
  }
  std::filesystem::path path(const std::string& name = "h3_fl2va") const { return folder_ / (name + ".safetensors"); }

private:
  TempDir folder_;
};

}  // namespace backlot::test
