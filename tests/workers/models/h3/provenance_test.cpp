#include "tests/support/catch.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "workers/engine/safetensors.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;

Capabilities capabilities_of(const EngineOptions& options) { return h3::load(options, {})->capabilities(); }

}  // namespace

TEST_CASE("a model says what it is made of, and names no path") {
  const Recipe recipe{.adapter = fixture("kohya"), .adapter_strength = 0.5, .fast = true};
  const Capabilities model = capabilities_of(with(recipe, on_cpu(tiny_model(), "auto")));

  CHECK(model.weights == "tiny");
  CHECK(model.precision == "float32");
  CHECK(model.speedups == std::vector<std::string>{"sparse_attention"});
  REQUIRE(model.adapters.size() == 2);
  CHECK(model.adapters[0].name == "fast-h3.safetensors");
  CHECK(model.adapters[0].strength == 1);
  CHECK(model.adapters[1].name == "kohya.safetensors");
  CHECK(model.adapters[1].sha256 == tensor::digest(read_file(fixture("kohya"))));
  CHECK(model.adapters[1].strength == 0.5);
}

TEST_CASE("what comes from the hub is named by its repository") {
  const TempDir cache;
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  fs::create_directories(cache / "models--Test--H3/snapshots");
  fs::copy(tiny_original(), cache / "models--Test--H3/snapshots/abc", fs::copy_options::recursive);
  TensorFile::read(fixture("kohya")).write(cache / "models--Test--Ink/snapshots/main/v2/adapter_model.safetensors");
  EngineOptions options = with({.adapter = "Test/Ink/v2"}, on_cpu("Test/H3"));
  options.revision = "abc";

  const Capabilities model = capabilities_of(options);

  CHECK(model.weights == "Test/H3@abc");
  CHECK(model.adapters.at(0).name == "Test/Ink/v2/adapter_model.safetensors");
  CHECK(model.speedups.empty());
}

TEST_CASE("a small checkpoint is random, unless it has the demo model's card") {
  const EditedModel demo{source_path("ops/models/demo")};
  const Capabilities model = capabilities_of(on_cpu(demo.root()));
  CHECK((model.demo && !model.synthetic));
  for (const auto& defaults : {model.defaults, h3::machine_info(on_cpu(demo.root())).defaults}) {
    CHECK(defaults.value_or(ClipDefaults{}).size == Size{448, 256});
    CHECK(defaults.value_or(ClipDefaults{}).steps == 12);
  }
  demo.replace("backlot_demo.json", "448", "450");
  CHECK_THAT(complaint(on_cpu(demo.root())), ContainsSubstring("backlot_demo.json: 'width' must be"));

  const Capabilities random = capabilities_of(on_cpu(tiny_original()));
  CHECK((random.synthetic && !random.demo && !random.defaults));
  CHECK(random.weights == "tiny-original");
}

TEST_CASE("stored resume points keep their fingerprints") {
  CHECK(fingerprint_of(on_cpu()) == "25ae7163575fbbb03f8ed7d90e15f2e2");
  CHECK(fingerprint_of(on_cpu(tiny_original(), "bf16")) == "e0ae96922bdf260df3534c222cc23bca");
  CHECK(fingerprint_of(on_cpu(source_path("ops/models/demo"))) == "3a65cd49c140096b5d8f80388c8118a5");
  CHECK(fingerprint_of(with({.fast = true}, on_cpu(tiny_model(), "bf16"))) == "434dc279f2fb176b2db67346720185eb");
  CHECK(fingerprint_of(with({.adapter = bundled(), .fast = true}, on_cpu(tiny_model(), "fp8"))) ==
        "767b50b67a4ed5d79c59f921456643f2");
  CHECK(fingerprint_of(with({.adapter = fixture("peft")})) == "0baf6a03de50da9ecdc0ac19b6843bb4");
  // This one's latents came from weights that had lost their small updates.
  CHECK(fingerprint_of(with({.adapter = fixture("peft")}, on_cpu(tiny_model(), "bf16"))) !=
        "f25ec5524d2aa6ee62582a6dd3f1ece6");
}

TEST_CASE("every rank of any group has the same fingerprint") {
  const EngineOptions options = with({.adapter = fixture("kohya"), .fast = true}, on_cpu(tiny_model(), "bf16"));
  const int ranks = GENERATE(2, 4);
  std::vector<std::string> seen(ranks);
  on_ranks(ranks, [&](const Placement& placement) { seen[placement.rank] = fingerprint_of(options, placement); });

  CHECK(seen == std::vector(ranks, fingerprint_of(options)));
  CHECK(seen[0] != fingerprint_of(with({.adapter = fixture("kohya")}, options)));
}

TEST_CASE("a GPU has the fingerprint that a CPU has", "[gpu]") {
  if (!have_gpu()) return;
  const Recipe recipe{.adapter = fixture("kohya"), .fast = true};
  CHECK(fingerprint_of(with(recipe, on_gpu())) == fingerprint_of(with(recipe, on_cpu(tiny_model(), "bf16"))));
}

}  // namespace backlot::test
