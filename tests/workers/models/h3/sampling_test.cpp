#include "tests/support/catch.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "workers/models/h3/machine_info.hpp"

namespace backlot::test {
namespace {

using h3::Plan;

EngineOptions adapter_stating(const std::filesystem::path& path, const std::map<std::string, std::string>& header) {
  return with({.adapter = TensorFile{TensorFile::read(fixture("kohya")).tensors, header}.write(path)});
}

}  // namespace

TEST_CASE("a scheduler's setting that is not followed is refused by its name") {
  const std::string file = GENERATE("scheduler/scheduler_config.json", "audio_scheduler/scheduler_config.json");
  for (const std::string setting : {R"("stochastic_sampling": true)", R"("use_karras_sigmas": true)",
                                    R"("shift_terminal": 0.1)", R"("euler_update_form": "heun")"}) {
    const EditedModel model;
    model.replace(file, "{", "{" + setting + ",");
    CHECK_THAT(complaint(on_cpu(model.root())),
               ContainsSubstring(file + ": '" + setting.substr(1, setting.find(':') - 2) + "' is"));
  }

  const EditedModel model;
  model.replace(file, "{",
                R"({"stochastic_sampling": false, "euler_update_form": "velocity", "shift_terminal": null,)");
  CHECK(fingerprint_of(on_cpu(model.root())) == fingerprint_of(on_cpu()));
  model.replace(file, "MiniMaxH3Scheduler", "UniPCMultistepScheduler");
  CHECK_THAT(complaint(on_cpu(model.root())), ContainsSubstring("UniPCMultistepScheduler"));
}

TEST_CASE("a recipe in the original layout's index is followed or refused") {
  const auto stating = [](const EditedModel& model, const std::string& setting) {
    model.replace("FL2VA/model_index.json", R"("schema_version")", setting + R"(, "schema_version")");
    return on_cpu(model.root());
  };
  for (const char* setting :
       {R"("base_schedule": [1, 0.4, 0])", R"("raw_sigmas": [1, 0.4])", R"("dmd_denoising_steps": [1000, 400])"}) {
    CHECK(Plan::of(stating(EditedModel{tiny_original()}, setting)).config.ladder == std::vector{1.0, 0.4});
  }
  CHECK_THAT(complaint(stating(EditedModel{tiny_original()}, R"("stochastic_sampling": true)")),
             ContainsSubstring("model_index.json: 'stochastic_sampling' is true"));

  const EditedModel distilled{tiny_original()};
  const EngineOptions base = stating(distilled, R"("raw_sigmas": [1, 0.4])");
  const Recipe other =
      Recipe::of(adapter_stating(distilled.root() / "a.safetensors", {{"base_schedule", "1,0.5,0"}}).parameters);
  CHECK_THAT(complaint(with(other, base)), ContainsSubstring("other noise levels"));
}

TEST_CASE("a recipe in an adapter's header is followed, unless the profile has its own") {
  const TempDir folder;
  EngineOptions options = adapter_stating(
      folder / "a.safetensors",
      {{"base_schedule", "1.0, 0.7, 0.4, 0.15, 0.0"}, {"video_flow_shift", "6.0"}, {"audio_flow_shift", "2"}});
  const Recipe same{.adapter = fixture("kohya"), .ladder = {1, 0.7, 0.4, 0.15}, .flow_shift = 6, .audio_flow_shift = 2};
  CHECK(final_latents(options).equal(final_latents(with(same))));

  options.parameters.set("ladder", std::vector{1.0, 0.5});
  options.parameters.set("flow_shift", 9.0);
  CHECK(Plan::of(options).config.ladder == options.parameters.numbers("ladder"));
  CHECK(Plan::of(options).config.flow_shift == 9);

  const auto shift_for = [&](const char* name) {
    return Plan::of(adapter_stating(folder / name, {})).config.flow_shift;
  };
  CHECK(shift_for("minimax_h3_fl2v_turbo_4step_v1.0_768p_bf16.safetensors") == 6);
  CHECK(shift_for("minimax_h3_fl2v_turbo_8step_v1.0_bf16.safetensors") == 12);
}

TEST_CASE("an adapter for another sampler is refused") {
  const TempDir folder;
  for (const auto& [key, value] : std::map<std::string, std::string>{{"stochastic_sampling", "True"},
                                                                     {"sampler", "lcm"},
                                                                     {"guidance_scale", "4"},
                                                                     {"pdd_num_steps", "32"},
                                                                     {"base_schedule", "0.5,1,0"},
                                                                     {"video_flow_shift", "six"}}) {
    CHECK_THAT(complaint(adapter_stating(folder / "a.safetensors", {{key, value}})),
               ContainsSubstring("a.safetensors: '" + key + "'"));
  }
  CHECK_THAT(complaint(adapter_stating(folder / "a.safetensors", {{"flow_shift", "6"}, {"video_shift", "12"}})),
             ContainsSubstring("contradicts"));
  CHECK_THAT(complaint(adapter_stating(folder / "pika_h3_flex_fl2va.safetensors", {})),
             ContainsSubstring("stochastic_sampling"));
}

}  // namespace backlot::test
