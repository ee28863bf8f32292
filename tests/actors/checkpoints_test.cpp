#include "ops/backlot/service/profiles.hpp"
#include "scheduler/models/ltx2.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::test::checkpoints {
namespace {

using Models = std::vector<std::string>;

ServiceOptions serving(std::vector<std::string> profiles, std::string model = {}) {
  return {.profiles = std::move(profiles), .engine = {.model = std::move(model)}, .bundled_models = "/bundled"};
}

Models models_of(const ServiceOptions& options) {
  Models models;
  for (const ModelProfile& profile : served_profiles(options)) models.push_back(engine_for(options, profile).model);
  return models;
}

TEST_CASE("a profile is refused a checkpoint of another version, or one that could not render its defaults") {
  const auto refusal = [](const char* name, ltx2::Variant variant, void (*change)(ModelProfile&)) {
    ModelProfile profile = choose_profiles({name}).front();
    change(profile);
    return error_of([&] { adopt_checkpoint(profile, ltx2::defaults_of(variant)); }).message;
  };
  CHECK_THAT(refusal("ltx-2.0", {}, [](ModelProfile&) {}), ContainsSubstring("is for LTX-2.0"));
  CHECK_THAT(refusal("ltx-2", {}, [](ModelProfile& it) { it.steps = 12; }), ContainsSubstring("from 1 to 8"));
  CHECK_THAT(refusal("ltx-2", {}, [](ModelProfile& it) { it.parameters.set("guidance_scale", 3.0); }),
             ContainsSubstring("without guidance"));
  CHECK_THAT(refusal("ltx-2", {.distilled = false}, [](ModelProfile& it) { it.distilled = true; }),
             ContainsSubstring("`distilled`"));
}

TEST_CASE("what an operator states stays, even where it is the family's own") {
  ModelProfile profile = choose_profiles({"ltx-2"}).front();
  profile.states_size = profile.states_steps = true;
  adopt_checkpoint(profile, ltx2::defaults_of({.distilled = false}));
  CHECK((profile.size == Size{1920, 1088} && profile.steps == 5));
}

TEST_CASE("toys keep their profiles' names, and are no session's default beside real weights") {
  std::vector<ModelProfile> toys = served_profiles(serving({"ltx-2", "ltx-2.0"}));
  for (ModelProfile& toy : toys) adopt_checkpoint(toy, ltx2::defaults_of({}));
  CHECK((toys[1].answers_to("fast-ltx2") && !toys[1].answers_to("fast-ltx23")));
  CHECK(quickest_of(toys).name == "ltx-2");
  CHECK(quickest_of(served_profiles(serving({"h3", "ltx-2"}, source_path("ops/models/tiny")))).name == "h3");
}

TEST_CASE("with no --model, each profile runs a bundled checkpoint of its own family") {
  ServiceOptions options = serving({"ltx-2", "h3", "fast-h3"});
  CHECK(models_of(options) == Models{"/bundled/tiny-ltx2", "/bundled/demo", "/bundled/tiny"});
  const ModelProfile toy = served_profiles(options).front();
  CHECK((toy.bundled && !toy.demo && toy.size == Size{448, 256} && toy.steps == 5 && toy.is_distillation()));

  options.engine.synthetic_weights = true;
  CHECK(models_of(options) == Models{"/bundled/tiny-ltx2", "/bundled/tiny", "/bundled/tiny"});
  CHECK(served_profiles(options).front().size == Size{1920, 1088});
  CHECK(!runs_unnamed_model(options));
}

TEST_CASE("--model goes only to the family that it is of") {
  const std::string h3 = source_path("ops/models/tiny");
  const std::string ltx2 = source_path("ops/models/tiny-ltx2");
  CHECK(models_of(serving({"ltx-2"}, "mine")) == Models{"mine"});
  CHECK(models_of(serving({"ltx-2", "h3"}, h3)) == Models{"/bundled/tiny-ltx2", h3});
  CHECK(models_of(serving({"h3", "ltx-2"}, ltx2)) == Models{"/bundled/demo", ltx2});
  CHECK(models_of(serving({"h3", "ltx-2"}, "Lightricks/LTX-2")) == Models{"/bundled/demo", "Lightricks/LTX-2"});

  ServiceOptions options = serving({"h3", "ltx-2"}, "mine");
  CHECK_THROWS_WITH(models_of(options), ContainsSubstring("could be meant for h3 or for ltx-2"));
  options.defined_profiles = {{.name = "h3", .family_name = "h3", .checkpoint = "theirs"}};
  CHECK(models_of(options) == Models{"theirs", "mine"});
}

TEST_CASE("one family's release brings the others' releases, but not its revision") {
  ServiceOptions options = serving({"h3", "ltx-2", "ltx-2.0"}, "MiniMaxAI/MiniMax-H3");
  options.engine.revision = "abc";
  CHECK(models_of(options) ==
        Models{"MiniMaxAI/MiniMax-H3", "diffusers/LTX-2.3-Distilled-Diffusers", "rootonchair/LTX-2-19b-distilled"});
  CHECK(engine_for(options, served_profiles(options)[0]).revision == "abc");
  CHECK(engine_for(options, served_profiles(options)[1]).revision.empty());
}

TEST_CASE("a flag goes to the families that have it, and is refused if none does") {
  ServiceOptions options = serving({"ltx-2", "h3"});
  options.engine.parameters = {{{"decoder_precision", "int8"}, {"attention_precision", "int8"}}};
  CHECK(served_profiles(options)[0].parameters == Parameters{{{"attention_precision", "int8"}}});
  CHECK(served_profiles(options)[1].parameters == options.engine.parameters);
  options.profiles = {"ltx-2"};
  CHECK_THROWS_WITH(served_profiles(options), ContainsSubstring("--decoder-precision is for MiniMax-H3"));
  options.engine.parameters.set("decoder_precision", "auto");
  CHECK_NOTHROW(served_profiles(options));
}

}  // namespace
}  // namespace backlot::test::checkpoints
