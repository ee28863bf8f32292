#include "workers/models/ltx2/checkpoint.hpp"

#include <sstream>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/workers/models/ltx2/layouts.hpp"
#include "tests/workers/models/ltx2/tensor_files.hpp"

namespace backlot::ltx2::checkpoint_test {
namespace {

namespace fs = std::filesystem;

const fs::path tiny = test::source_path("ops/models/tiny-ltx2");

Checkpoint find(const fs::path& model) { return Checkpoint::find(model, ""); }

Error refusal_of(const fs::path& model) {
  return test::error_of([&] { find(model); });
}

/// In a merge patch, null removes a key.
void patch(const fs::path& file, const std::string& changes) {
  Json json = tensor::read_json(file);
  json.merge_patch(Json::parse(changes));
  test::write_file(file, json.dump());
}

/// Writes a safetensors file again, as `edit` leaves its tensors and its metadata.
template <class Edit>
void rewrite(const fs::path& path, Edit edit) {
  const tensor::SafetensorsFile file{path};
  auto tensors = file.tensors();
  auto metadata = file.metadata();
  edit(tensors, metadata);
  test::write_stored_tensors(path, tensors, metadata);
}

void patch_header(const fs::path& file, const std::string& changes) {
  rewrite(file, [&](auto&, auto& metadata) {
    Json config = Json::parse(metadata.at("config"));
    config.merge_patch(Json::parse(changes));
    metadata["config"] = config.dump();
  });
}

void rename_tensors(const fs::path& file, const std::string& from, const std::string& to) {
  rewrite(file, [&](test::StoredTensors& tensors, auto&) {
    for (const auto& [name, stored] : std::exchange(tensors, {})) {
      const std::size_t at = ("^" + name).find(from);
      tensors[at == std::string::npos ? name : ("^" + name).replace(at, from.size(), to).substr(1)] = stored;
    }
  });
}

/// A checkpoint that the test may change.
struct Copy {
  test::TempDir parent;
  fs::path root = parent / "model";

  explicit Copy(const fs::path& source = tiny) { fs::copy(source, root, fs::copy_options::recursive); }

  fs::path config(const std::string& part) const {
    return root / part / (part == "scheduler" ? "scheduler_config.json" : "config.json");
  }
};

const Checkpoint::Part& part_for(const Checkpoint& checkpoint, const std::string& folder) {
  const std::map<std::string, const Checkpoint::Part*> parts{
      {"text_encoder", &checkpoint.text}, {"connectors", &checkpoint.connectors},
      {"transformer", &checkpoint.dit},   {"vae", &checkpoint.video},
      {"audio_vae", &checkpoint.audio},   {"latent_upsampler", &checkpoint.upsampler.value()},
      {"vocoder", &checkpoint.vocoder}};
  return *parts.at(folder);
}

/// Each tensor of `source`, which is in the diffusers layout, must be found by its name there.
void check_tensors(const Checkpoint& checkpoint, const fs::path& source) {
  for (const char* folder :
       {"text_encoder", "connectors", "transformer", "vae", "audio_vae", "latent_upsampler", "vocoder"}) {
    const Checkpoint::Part& part = part_for(checkpoint, folder);
    tensor::SafetensorsShards files{part.stem};
    const test::StoredTensors wanted = test::stored_tensors_in(source / folder);
    REQUIRE(!wanted.empty());
    for (const auto& [name, stored] : wanted) {
      INFO(folder << ": " << name);
      REQUIRE(std::ranges::equal(files.at(part.stored_name(name)).bytes, stored.bytes));
    }
  }
}

/// What the original layouts say of a checkpoint that diffusers' describes by `config`.
Json as_original(ModelConfig config) {
  if (config.vocoder.extension) config.vocoder.extension->clamps_input = true;
  return config;
}

Json differences(const Json& before, const Json& after) {
  Json changed = Json::object();
  for (const Json& step : Json::diff(before, after)) changed[step.at("path")] = step.value("value", Json{});
  return changed;
}

TEST_CASE("the small LTX-2.3's sizes come from its configs") {
  const Checkpoint checkpoint = find(tiny);
  CHECK(checkpoint.name == "tiny-ltx2");
  CHECK(fs::exists(checkpoint.tokenizer / "tokenizer.json"));
  check_tensors(checkpoint, tiny);

  const ModelConfig& config = checkpoint.config;
  CHECK(config.distilled);
  CHECK(config.text.is_global == GemmaConfig::every_sixth(7));
  CHECK(config.text.score_scalar == 6);
  CHECK(config.text.global.factor == 8);
  CHECK(config.connectors.audio.heads.width() == 32);
  CHECK(config.dit.video.heads.width() == 64);
  CHECK(config.dit.caption_width == 0);
  CHECK(config.audio.widths == std::vector<std::int64_t>{16, 16, 32});
  CHECK(config.vocoder.extension.value().generator.rates == std::vector<std::int64_t>{6, 5, 8});

  const auto outline = [](const std::vector<VideoConfig::Level>& levels) {
    Json all;
    for (const auto& level : levels) all.push_back({level.width, level.resnets, level.from_before.volume()});
    return all.dump();
  };
  CHECK(outline(config.video.encoder) == "[[16,1,1],[16,2,4],[16,1,2],[32,1,8],[16,1,8]]");
  CHECK(outline(config.video.decoder) == "[[32,1,1],[16,1,8],[16,1,8],[16,1,2],[8,2,4]]");
}

TEST_CASE("LTX-2.0's switches are read, also from configs that are older than the switches") {
  const test::TempDir parent;
  const fs::path root = test::write_ltx_2_0(parent.path());
  const ModelConfig config = find(root).config;
  CHECK(!config.connectors.projects_each_stream);
  CHECK(!config.connectors.projection_bias);
  CHECK(!config.connectors.video.heads.gated);
  CHECK(!config.dit.audio.heads.gated);
  CHECK(!config.dit.video.modulates_text);
  CHECK(config.dit.caption_width == 32);
  CHECK(config.dit.height_span == 1024);
  CHECK(config.dit.audio.time_span == 30);
  CHECK(config.dit.gate_time_factor == 0.5);
  CHECK(config.video.decoder_mirrors);
  CHECK(!config.video.encoder_mirrors);
  CHECK(std::ranges::count(config.video.decoder, true, &VideoConfig::Level::adds_input) == 3);
  CHECK(config.upsampler.value().rational);
  CHECK(!config.vocoder.extension);

  patch(root / "transformer/config.json", R"({"gated_attn": null, "audio_gated_attn": null, "cross_attn_mod": null,
      "audio_cross_attn_mod": null, "use_prompt_embeddings": null, "ff_bias": null, "out_channels": null})");
  patch(root / "connectors/config.json",
        R"({"per_modality_projections": null, "proj_bias": null, "video_gated_attn": null, "video_hidden_dim": null})");
  patch(root / "vae/config.json", R"({"upsample_type": null, "upsample_residual": true, "decoder_inject_noise": false,
      "spatio_temporal_scaling": true, "decoder_spatio_temporal_scaling": true})");
  patch(root / "latent_upsampler/config.json", R"({"use_rational_resampler": null})");
  patch(root / "vocoder/config.json", R"({"act_fn": null, "final_act_fn": null, "final_bias": null})");
  CHECK(Json(find(root).config) == Json(config));
}

TEST_CASE("Lightricks' file and FastVideo's folders give the same LTX-2 as the diffusers layout") {
  const test::TempDir parent;
  const fs::path source = GENERATE(false, true) ? test::write_ltx_2_0(parent.path()) : tiny;
  const auto write = GENERATE(&test::write_lightricks_layout, &test::write_fastvideo_layout);
  const fs::path model = write(source, parent.path());
  INFO(source << " as " << model);

  const Checkpoint checkpoint = find(model);
  CHECK(checkpoint.name == model.filename());
  CHECK(differences(as_original(find(source).config), checkpoint.config) == Json::object());
  CHECK(fs::exists(checkpoint.tokenizer / "tokenizer.json"));
  check_tensors(checkpoint, source);
}

TEST_CASE("FastVideo's LTX-2 is read under the other names that its loader takes") {
  const test::TempDir parent;
  const fs::path root = test::write_fastvideo_layout(tiny, parent.path());
  rename_tensors(root / "transformer/model.safetensors", "to_gate_logits", "to_gate_compress");
  const fs::path connectors = root / "text_encoder/model.safetensors";
  rename_tensors(connectors, "^video_aggregate", "^feature_extractor.video_aggregate");
  rename_tensors(connectors, "^audio_aggregate", "^feature_extractor.audio_aggregate");
  rename_tensors(connectors, "^embeddings_connector", "^video_connector");
  rename_tensors(connectors, "^audio_embeddings_connector", "^audio_connector");
  rename_tensors(root / "spatial_upscaler/model.safetensors", "^", "^model.");
  fs::rename(root / "spatial_upscaler", root / "spatial_upsampler");
  fs::rename(root / "vae/model.safetensors", root / "vae/diffusion_pytorch_model.safetensors");
  fs::remove_all(root / "tokenizer");

  const Checkpoint checkpoint = find(root);
  check_tensors(checkpoint, tiny);
  CHECK(checkpoint.tokenizer == checkpoint.root / "text_encoder/gemma");

  patch(root / "transformer/config.json", R"({"apply_gated_attention": false})");
  CHECK_THAT(refusal_of(root).message, ContainsSubstring("sparse attention"));
}

TEST_CASE("Gemma is read as transformers 5 saves it") {
  const Copy copy;
  const fs::path folder = copy.root / "text_encoder";
  fs::remove(folder / "model.safetensors.index.json");
  test::write_stored_tensors(folder / "model.safetensors", test::stored_tensors_in(tiny / "text_encoder"));
  rename_tensors(folder / "model.safetensors", "^language_model.model.", "^model.language_model.");
  patch(folder / "config.json", R"({"text_config": {"rope_theta": null, "rope_scaling": null,
      "rope_local_base_freq": null, "sliding_window_pattern": null,
      "layer_types": ["full_attention", "sliding_attention", "sliding_attention", "sliding_attention",
                      "sliding_attention", "sliding_attention", "sliding_attention"],
      "rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 4, "rope_theta": 500},
                          "sliding_attention": {"rope_type": "default", "rope_theta": 50}}}})");

  const Checkpoint checkpoint = find(copy.root);
  check_tensors(checkpoint, tiny);
  CHECK(differences(find(tiny).config, checkpoint.config) == Json::parse(R"({"/text/is_global/0": true,
      "/text/is_global/5": false, "/text/global/factor": 4, "/text/global/theta": 500, "/text/local/theta": 50})"));
}

TEST_CASE("an LTX-2 without an upsampler says where one would be") {
  const Copy copy;
  const fs::path fastvideo = test::write_fastvideo_layout(tiny, copy.parent.path());
  const fs::path file = test::write_lightricks_layout(tiny, copy.parent.path());
  fs::remove_all(copy.root / "latent_upsampler");
  fs::remove_all(fastvideo / "spatial_upscaler");
  // LTX-2.0's has the same sizes, and must not be taken for 2.3's.
  fs::rename(copy.parent / "ltx-2.3-spatial-upscaler-x2-1.0.safetensors",
             copy.parent / "ltx-2-spatial-upscaler-x2-1.0.safetensors");

  for (const auto& [model, place] : {std::pair{copy.root, "latent_upsampler"},
                                     {fastvideo, "spatial_upscaler"},
                                     {file, "ltx-2.3-spatial-upscaler-x2*.safetensors"}}) {
    const Checkpoint checkpoint = find(model);
    CHECK(!checkpoint.upsampler);
    CHECK(!checkpoint.config.upsampler);
    CHECK(checkpoint.upsampler_place.filename() == place);
  }
}

TEST_CASE("what lies beside Lightricks' file is found by its name") {
  const test::TempDir parent;
  const fs::path file = test::write_lightricks_layout(tiny, parent / "files");
  const fs::path folder = file.parent_path();

  SECTION("the newest upsampler") {
    fs::copy(folder / "ltx-2.3-spatial-upscaler-x2-1.0.safetensors",
             folder / "ltx-2.3-spatial-upscaler-x2-1.1.safetensors");
    CHECK(find(file).upsampler.value().stem.filename() == "ltx-2.3-spatial-upscaler-x2-1.1");
  }
  SECTION("beside a link, and not beside its target") {
    fs::rename(file, parent / "blob");
    fs::create_symlink(parent / "blob", file);
    check_tensors(find(file), tiny);
  }
  SECTION("no Gemma") {
    fs::remove_all(folder / "gemma-3-tiny");
    CHECK_THAT(refusal_of(file).message, ContainsSubstring("put or link Gemma 3") && ContainsSubstring("files/gemma"));
  }
  SECTION("two, until one is named plainly") {
    fs::create_directory_symlink(folder / "gemma-3-tiny", folder / "gemma-3-other");
    CHECK_THAT(refusal_of(file).message, ContainsSubstring("has 2"));
    fs::create_directory_symlink(folder / "gemma-3-tiny", folder / "gemma");
    CHECK(find(file).tokenizer.filename() == "gemma");
  }
}

TEST_CASE("each layout tells whether its LTX-2 is distilled") {
  const Copy copy;
  const auto moved = [&](const fs::path& model, const char* name) {
    fs::rename(model, copy.parent / name);
    return copy.parent / name;
  };
  SECTION("diffusers' by its scheduler") {
    patch(copy.config("scheduler"), R"({"use_dynamic_shifting": true, "shift_terminal": 0.1})");
    CHECK(!find(copy.root).config.distilled);
  }
  SECTION("Lightricks' by the file's name") {
    const fs::path dev = moved(test::write_lightricks_layout(tiny, copy.parent.path()), "ltx-2.3-dev.safetensors");
    CHECK(!find(dev).config.distilled);
    CHECK_THAT(refusal_of(moved(dev, "undistilled-device.safetensors")).message,
               ContainsSubstring("'distilled' or 'dev'"));
  }
  SECTION("FastVideo's by the folder's name, or else by a scheduler") {
    const fs::path base = moved(test::write_fastvideo_layout(tiny, copy.parent.path()), "LTX2-Base");
    CHECK(!find(base).config.distilled);
    const fs::path mounted = moved(base, "mounted");
    CHECK_THAT(refusal_of(mounted).message, ContainsSubstring("'distilled' or 'base'"));
    fs::copy(tiny / "scheduler", mounted / "scheduler");
    CHECK(find(mounted).config.distilled);
  }
}

TEST_CASE("an LTX-2 in the Hugging Face cache is named by its repository") {
  const test::TempDir cache;
  const fs::path snapshot = cache / "models--FastVideo--LTX2-Diffusers/snapshots/abc";
  fs::create_directories(snapshot.parent_path());
  fs::rename(test::write_fastvideo_layout(tiny, cache.path()), snapshot);
  const Checkpoint checkpoint = find(snapshot);
  CHECK(checkpoint.name == "FastVideo/LTX2-Diffusers@abc");
  CHECK(!checkpoint.config.distilled);
}

TEST_CASE("LTX-2.5 is refused by name in every layout") {
  const Copy copy;
  fs::path model = copy.root;
  SECTION("diffusers' transformer") { patch(copy.config("transformer"), R"({"ff_bias": false})"); }
  SECTION("its text encoder") { patch(copy.config("text_encoder"), R"({"model_type": "gemma4_unified"})"); }
  SECTION("FastVideo's") {
    model = test::write_fastvideo_layout(tiny, copy.parent.path());
    patch(model / "transformer/config.json", R"({"use_keyframes_abs_pos_embedding": true})");
  }
  SECTION("Lightricks' transformer alone") {
    model = test::write_lightricks_layout(tiny, copy.parent.path());
    patch_header(model, R"({"transformer": {"ff_bias": false}, "vae": null})");
  }
  SECTION("any file of that version") {
    model = copy.parent / "part.safetensors";
    test::write_stored_tensors(model, {}, {{"model_version", "2.5.0"}});
  }
  const Error error = refusal_of(model);
  CHECK(error.code == errc::unsupported_model);
  CHECK_THAT(error.message, ContainsSubstring("LTX-2.5") && ContainsSubstring("use a checkpoint of LTX-2.3"));
}

TEST_CASE("what is no LTX-2 checkpoint is refused with a remedy") {
  const test::TempDir parent;
  const auto check = [](const fs::path& model, const char* remedy) {
    const Error error = refusal_of(model);
    CHECK(error.blame == Blame::group);
    CHECK_THAT(error.message, ContainsSubstring(model.filename()) && ContainsSubstring(remedy));
  };
  check(test::source_path("ops/models/tiny"), "that model's own --profile");
  check(parent.path(), "ops/pull-model");
  check(parent / "absent.safetensors", "check the name");
  test::write_stored_tensors(parent / "adapter.safetensors", {});
  check(parent / "adapter.safetensors", "as Lightricks publish it");

  const fs::path fastvideo = test::write_fastvideo_layout(tiny, parent.path());
  fs::remove_all(fastvideo / "vocoder");
  check(fastvideo, "vocoder/config.json: the file is missing; fetch");
  fs::remove_all(fastvideo / "text_encoder/gemma");
  check(fastvideo, "put Gemma 3");

  const fs::path file = test::write_lightricks_layout(tiny, parent.path());
  check(parent.path(), "give the path of the one to run");
  check(parent / "ltx-2.3-spatial-upscaler-x2-1.0.safetensors", "give a whole LTX-2 model");
  rewrite(file, [](auto& tensors, auto&) { tensors.begin()->second.dtype = "F8_E4M3"; });
  check(file, "use the file in bf16");
}

TEST_CASE("a setting of LTX-2 that the engine would get wrong is refused by file and key") {
  const auto [part, key, value] = GENERATE(table<std::string, std::string, std::string>({
      {"text_encoder", "model_type", R"("qwen3")"},
      {"text_encoder", "quantization_config", R"({"bits": 4})"},
      {"text_encoder", "text_config/rope_scaling/rope_type", R"("yarn")"},
      {"text_encoder", "text_config/rope_scaling/rope_type", "null"},
      {"text_encoder", "text_config/attn_logit_softcapping", "50"},
      {"text_encoder", "text_config/use_bidirectional_attention", "true"},
      {"text_encoder", "text_config/num_key_value_heads", "3"},
      {"text_encoder", "text_config/num_hidden_layers", "1e18"},
      {"text_encoder", "text_config/layer_types", R"(["full_attention"])"},
      {"connectors", "rope_type", "null"},
      {"connectors", "text_proj_in_factor", "49"},
      {"connectors", "video_hidden_dim", "32"},
      {"connectors", "audio_connector_num_learnable_registers", "null"},
      {"connectors", "video_connector_num_learnable_registers", "100"},
      {"transformer", "rope_type", R"("interleaved")"},
      {"transformer", "rope_double_precision", "false"},
      {"transformer", "num_layers", "2.5"},
      {"transformer", "num_layers", R"("3")"},
      {"transformer", "gated_attn", "1"},
      {"transformer", "in_channels", "128"},
      {"transformer", "audio_in_channels", "8"},
      {"transformer", "cross_attention_dim", "32"},
      {"transformer", "audio_cross_attn_mod", "false"},
      {"transformer", "use_prompt_adaln_single", "false"},
      {"transformer", "causal_offset", "0"},
      {"transformer", "vae_scale_factors", "[8, 16, 16]"},
      {"vae", "decoder_causal", "null"},
      {"vae", "timestep_conditioning", "true"},
      {"vae", "scaling_factor", "0.5"},
      {"vae", "decoder_inject_noise", "[false, true, false, false, false]"},
      {"vae", "decoder_spatial_padding_mode", R"("replicate")"},
      {"vae", "decoder_block_out_channels", "[16, 16, 16, 64]"},
      {"vae", "decoder_layers_per_block", "[1, 1]"},
      {"vae", "block_out_channels", "[16, 16, 48, 16]"},
      {"vae", "downsample_type", R"(["conv", "temporal", "spatial", "spatial"])"},
      {"vae", "upsample_type", R"("spatiotemporal")"},
      {"latent_upsampler", "temporal_upsample", "true"},
      {"latent_upsampler", "in_channels", "128"},
      {"latent_upsampler", "mid_channels", "48"},
      {"audio_vae", "norm_type", R"("group")"},
      {"audio_vae", "attn_resolutions", "[64]"},
      {"audio_vae", "ch_mult", "[1, 2]"},
      {"vocoder", "_class_name", R"("BigVGAN")"},
      {"vocoder", "act_fn", R"("snake")"},
      {"vocoder", "final_act_fn", R"("tanh")"},
      {"vocoder", "bwe_final_bias", "true"},
      {"vocoder", "in_channels", "128"},
      {"vocoder", "upsample_factors", "[5, 4, 4, 4]"},
      {"vocoder", "upsample_kernel_sizes", "[10, 8, 8, 4]"},
      {"vocoder", "bwe_resnet_dilations", "[[1, 3]]"},
      {"vocoder", "output_sampling_rate", "44100"},
      {"scheduler", "shift", "3"},
      {"scheduler", "shift_terminal", "0.1"},
      {"scheduler", "stochastic_sampling", "true"},
  }));
  const Copy copy;
  Json config = tensor::read_json(copy.config(part));
  config[Json::json_pointer{"/" + key}] = Json::parse(value);
  test::write_file(copy.config(part), config.dump());

  INFO(part << ": " << key << " = " << value);
  const Error error = refusal_of(copy.root);
  CHECK(error.code == errc::bad_checkpoint);
  CHECK_THAT(error.message, ContainsSubstring(copy.config(part).string() + ": '" + key + "' "));
}

TEST_CASE("such a setting in Lightricks' file is refused by its original key") {
  const test::TempDir parent;
  const fs::path file = test::write_lightricks_layout(tiny, parent.path());
  const std::string whole = test::read_file(file);
  for (const auto& [changes, key] : std::map<std::string, std::string>{
           {R"({"transformer": {"frequencies_precision": null}})", "transformer/frequencies_precision"},
           {R"({"transformer": {"use_middle_indices_grid": false}})", "transformer/use_middle_indices_grid"},
           {R"({"transformer": {"connector_attention_head_dim": 8}})", "transformer/cross_attention_dim"},
           {R"({"transformer": {"positional_embedding_max_pos": 30}})", "transformer/positional_embedding_max_pos"},
           {R"({"vae": {"timestep_conditioning": null}})", "vae/timestep_conditioning"},
           {R"({"vae": {"encoder_blocks": [["res_x_y", 1]]}})", "vae/encoder_blocks/0/0"},
           {R"({"vae": {"decoder_blocks": [["res_x", 1], ["attn", {}], ["res_x", 1]]}})", "vae/decoder_blocks"},
           {R"({"audio_vae": {"model": {"params": {"sampling_rate": 24000}}}})",
            "audio_vae/model/params/sampling_rate"},
           {R"({"vocoder": {"vocoder": {"use_tanh_at_final": true}}})", "vocoder/vocoder/use_tanh_at_final"},
           {R"({"vocoder": {"bwe": {"hop_length": 40}}})", "vocoder/bwe/upsample_rates"}}) {
    test::write_file(file, whole);
    patch_header(file, changes);
    CHECK_THAT(refusal_of(file).message, ContainsSubstring(file.string() + ": '" + key + "' "));
  }
}

TEST_CASE("LTX-2.3's released configs are ModelConfig's defaults, in every layout", "[release]") {
  const auto root = test::ltx2_release();
  if (!root) return;
  CHECK(differences(ModelConfig{}, find(*root).config) == Json::object());
  for (const auto write : {&test::write_lightricks_layout, &test::write_fastvideo_layout}) {
    const test::TempDir parent;
    CHECK(differences(as_original({}), find(write(*root, parent.path())).config) == Json::object());
  }
}

TEST_CASE("LTX-2.0's released configs differ by its switches and sizes", "[release]") {
  const auto root = test::ltx2_release();
  if (!root) return;
  const Copy copy{*root};
  const Json changes = tensor::read_json(*root / "ltx-2.0-differences.json");
  for (const auto& [part, own] : changes.items()) patch(copy.config(part), own.dump());

  ModelConfig wanted;
  wanted.connectors.video = wanted.connectors.audio = {.heads = {30, 128, false}, .layers = 2};
  wanted.connectors.projects_each_stream = wanted.connectors.projection_bias = false;
  for (DitConfig::Stream* stream : {&wanted.dit.video, &wanted.dit.audio}) {
    stream->heads.gated = stream->modulates_text = false;
  }
  wanted.dit.caption_width = 3840;
  wanted.video.encoder[2].resnets = 6;
  wanted.video.encoder[4].width = 2048;
  wanted.video.decoder = {{1024, 5}, {512, 5, {2, 2}, true}, {256, 5, {2, 2}, true}, {128, 5, {2, 2}, true}};
  wanted.video.decoder_mirrors = true;
  wanted.upsampler->rational = true;
  wanted.vocoder.generator = {1024, {6, 5, 2, 2, 2}, {16, 15, 8, 4, 4}};
  wanted.vocoder.extension.reset();
  CHECK(differences(wanted, find(copy.root).config) == Json::object());
}

TEST_CASE("every tensor of LTX-2.3's release is asked for by its name in Lightricks' file", "[release]") {
  const auto root = test::ltx2_release();
  if (!root) return;
  const test::TempDir parent;
  const Checkpoint checkpoint = find(test::write_lightricks_layout(*root, parent.path()));

  std::istringstream table{test::read_file(*root / "tensors.tsv")};
  std::string folder, name, dtype, shape, original;
  std::getline(table, folder);
  int rows = 0;
  for (; table >> folder >> name >> dtype >> shape >> original; ++rows) {
    REQUIRE(part_for(checkpoint, folder).stored_name(name) == (original == "=" ? name : original));
  }
  CHECK(rows == std::ranges::count(table.str(), '\n') - 1);
}

}  // namespace
}  // namespace backlot::ltx2::checkpoint_test
