#include "workers/models/ltx2/checkpoint.hpp"

#include <fmt/core.h>

#include "workers/engine/hub.hpp"
#include "workers/models/ltx2/layouts.hpp"

namespace backlot::ltx2 {
namespace configs {
namespace {

Checkpoint in_folder(const fs::path& root) {
  const fs::path transformer = root / "transformer/config.json";
  if (fs::exists(transformer)) {
    const Json name = Section{transformer, Layout::diffusers}.value("_class_name");
    if (name == "LTX2VideoTransformer3DModel") return in_diffusers_layout(root);
    if (name == "LTX2Transformer3DModel") return in_fastvideo_layout(root);
    throw_no_model(
        fmt::format("{} is not an LTX-2 checkpoint: the '_class_name' in transformer/config.json is {}; pass "
                    "that model's own --profile, or fetch LTX-2 with ops/pull-model --profile ltx-2",
                    root.string(), to_text(name)));
  }
  if (!entries_like(root, "ltx-2", ".safetensors").empty()) {
    throw_no_model(fmt::format("{} holds Lightricks' single files; give the path of the one to run", root.string()));
  }
  throw_no_model(
      fmt::format("{} is not an LTX-2 checkpoint: it has no transformer/config.json; ops/pull-model "
                  "--profile ltx-2 fetches one",
                  root.string()));
}

/// A path, or "owner/name/file" in the Hugging Face cache. A link keeps its own name and folder, as it must there.
fs::path find_single_file(const fs::path& model, const std::string& revision) {
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  const fs::path file = model.is_absolute() ? model : tensor::find_model(folder, revision) / model.filename();
  if (!fs::exists(file)) throw_no_model(fmt::format("there is no file {}; check the name, or fetch it", file.string()));
  return file;
}

}  // namespace
}  // namespace configs

Checkpoint Checkpoint::find(const std::string& model, const std::string& revision) {
  if (model.ends_with(".safetensors")) return configs::in_single_file(configs::find_single_file(model, revision));
  return configs::in_folder(tensor::find_model(model, revision));
}

}  // namespace backlot::ltx2
