#include "tests/support/catch.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

/// Turns rows that lie by head into stacked ones, for the small checkpoint's four heads.
void stack_rows(TensorFile& file, std::string_view ending) {
  for (auto& [name, value] : file.tensors) {
    if (name.ends_with(ending)) value = value.unflatten(0, {4, 3, -1}).transpose(0, 1).flatten(0, 2);
  }
}

/// The original layout with its DiT in one file.
struct SingleFile : EditedModel {
  SingleFile(bool stacked, std::map<std::string, std::string> header) : EditedModel{tiny_original()} {
    const fs::path folder = root() / "FL2VA/transformer";
    TensorFile joined{.metadata = std::move(header)};
    for (const char* shard : {"model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"}) {
      joined.tensors.merge(TensorFile::read(folder / shard).tensors);
      fs::remove(folder / shard);
    }
    if (stacked) stack_rows(joined, "qkv_proj.weight");
    fs::remove(folder / "model.safetensors.index.json");
    joined.write(folder / "model.safetensors");
  }

  void state(const std::string& order) const {
    replace("FL2VA/transformer/config.json", "{", R"({"checkpoint_qkv_layout": ")" + order + R"(",)");
  }
};

}  // namespace

TEST_CASE("a single file is read in the order that its header shows, with adapters of either order") {
  const bool stacked = GENERATE(true, false);
  const SingleFile model = stacked ? SingleFile{true, {{"config", "{}"}}}
                                   : SingleFile{false, {{"repo_id", "MiniMaxAI/MiniMax-H3"}, {"partition", "FL2VA"}}};

  CHECK(final_latents(on_cpu(model.root())).equal(final_latents(on_cpu())));
  for (const char* form : {"comfyui", "diffsynth"}) {
    check_against(form, final_latents(with({.adapter = fixture(form)}, on_cpu(model.root()))));
  }
}

TEST_CASE("a single file that does not show its order is refused until the config states it") {
  const SingleFile model{true, {{"format", "pt"}}};
  CHECK_THAT(complaint(on_cpu(model.root())),
             ContainsSubstring("model.safetensors: nothing tells") && ContainsSubstring("checkpoint_qkv_layout"));
  model.state("stacked");
  CHECK(final_latents(on_cpu(model.root())).equal(final_latents(on_cpu())));

  const std::string as_stacked = fingerprint_of(on_cpu(model.root()));
  model.replace("FL2VA/transformer/config.json", "stacked", "interleaved");
  CHECK(fingerprint_of(on_cpu(model.root())) != as_stacked);
  model.replace("FL2VA/transformer/config.json", "interleaved", "other");
  CHECK_THAT(complaint(on_cpu(model.root())), ContainsSubstring(R"('checkpoint_qkv_layout' is "other")"));
}

TEST_CASE("an adapter's header overrides the order that its keys suggest") {
  const TempDir folder;
  TensorFile file = TensorFile::read(fixture("diffsynth"));
  if (GENERATE(true, false)) {
    stack_rows(file, "qkv_proj.lora_B.default.weight");
    file.metadata["converted_layout"] = "comfyui_minimax_h3";
  } else {
    file.rename(".default", "").metadata["qkv_layout"] = "grouped";
  }
  check_against("diffsynth", final_latents(with({.adapter = file.write(folder / "a.safetensors")})));
}

}  // namespace backlot::test
