#include <ATen/ops/zeros.h>

#include "tests/support/catch.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "workers/engine/merge.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/machine_info.hpp"
#include "workers/models/h3/names.hpp"

namespace backlot::test {
namespace {

using Header = std::map<std::string, std::string>;
using Scales = std::pair<double, double>;

/// A folder with an adapter of two pairs, to_q's of rank 4 and the feed-forward layer's of `second_rank`.
struct TwoPairs {
  TempDir folder;
  std::filesystem::path file = folder / "ink.safetensors";
  std::int64_t second_rank = 4;

  EngineOptions stating(const Header& header, const std::string& config = "", std::optional<double> alpha = {}) const {
    TensorFile{{{"transformer_blocks.0.attn.to_q.lora_A.weight", at::zeros({4, 64})},
                {"transformer_blocks.0.attn.to_q.lora_B.weight", at::zeros({512, 4})},
                {"transformer_blocks.1.ff.net.2.lora_A.weight", at::zeros({second_rank, 96})},
                {"transformer_blocks.1.ff.net.2.lora_B.weight", at::zeros({64, second_rank})}},
               header}
        .write(file);
    std::filesystem::remove(folder / "adapter_config.json");
    if (!config.empty()) write_file(folder / "adapter_config.json", config);
    return with({.adapter = file, .adapter_alpha = alpha});
  }
};

Scales scales_of(const EngineOptions& options, std::size_t warnings = 0) {
  const h3::Plan plan = h3::Plan::of(options);
  CHECK(plan.machine.warnings.size() == warnings);
  return {plan.adapter->changes.at("transformer_blocks.0.attn.to_q.weight").scale,
          plan.adapter->changes.at("transformer_blocks.1.ff.net.2.weight").scale};
}

}  // namespace

TEST_CASE_METHOD(TwoPairs, "an alpha is read wherever it is stated") {
  for (const char* key : {"alpha", "lora_alpha", "network_alpha", "ss_network_alpha", "transformer.lora_alpha"}) {
    CAPTURE(key);
    CHECK(scales_of(stating({{key, "1.0"}})) == Scales{0.25, 0.25});
  }
  CHECK(scales_of(stating({{"lora_adapter_metadata", R"({"r": 4, "lora_alpha": 8})"}})) == Scales{2, 2});
  CHECK(scales_of(stating({{"lora_adapter_metadata", R"({"transformer.r": 4})"}, {"alpha", "8"}})) == Scales{2, 2});
  CHECK(scales_of(stating({{"lora_alpha", "8"}, {"use_rslora", "True"}})) == Scales{4, 4});
  CHECK(scales_of(stating({{"alpha", "8"}}, R"({"r": 4, "lora_alpha": 8})")) == Scales{2, 2});
}

TEST_CASE_METHOD(TwoPairs, "PEFT's patterns give a module its own rank and alpha") {
  second_rank = 16;
  const auto scales = [&](const std::string& more) {
    return scales_of(stating({}, R"({"r": 4, "lora_alpha": 2, "rank_pattern": {"ff.net.2": 16}, )" + more + "}"));
  };
  CHECK(scales(R"("alpha_pattern": {})") == Scales{0.5, 0.125});
  CHECK(scales(R"("alpha_pattern": {"net.2": 32, "o_q": 1})") == Scales{0.5, 2});
  CHECK(scales(R"("alpha_pattern": {"^transformer_blocks\\.\\d+\\.attn\\.to_[qk]": 12})") == Scales{3, 0.125});
  CHECK(scales(R"("use_rslora": true)") == Scales{1, 0.5});
}

TEST_CASE_METHOD(TwoPairs, "an alpha that is already in the factors is not applied again") {
  CHECK(scales_of(stating({{"ss_network_alpha", "Dynamic"}, {"ss_network_dim", "Dynamic"}})) == Scales{1, 1});
  CHECK(scales_of(stating({{"baked_scale", "0.0625"}, {"alpha", "8"}})) == Scales{1, 1});
  CHECK(scales_of(stating({{"ss_network_module", "networks.lora"}, {"ss_network_alpha", "1"}}), 1) == Scales{1, 1});
}

TEST_CASE_METHOD(TwoPairs, "a rank that stands in for an alpha is warned of") {
  CHECK(scales_of(stating({}), 1) == Scales{1, 1});
  CHECK_THAT(h3::machine_info(stating({})).warnings.at(0),
             ContainsSubstring(file) && ContainsSubstring("rank (4)") && ContainsSubstring("--adapter-alpha"));
  CHECK(scales_of(stating({}, "", 1)) == Scales{0.25, 0.25});
  CHECK(h3::machine_info(with({.fast = true})).warnings.empty());

  write_file(folder / "other.safetensors", "");  // The settings may be that one's.
  CHECK(scales_of(stating({}, R"({"r": 4, "lora_alpha": 8})"), 1) == Scales{1, 1});
}

TEST_CASE_METHOD(TwoPairs, "settings that contradict the tensors or each other need the operator's alpha") {
  const auto refusal = [&](const Header& header, const std::string& config = "") {
    CHECK(scales_of(stating(header, config, 4)).first == 1);
    std::string message = complaint(stating(header, config));
    CHECK_THAT(message, ContainsSubstring("--adapter-alpha"));
    return message;
  };
  CHECK_THAT(refusal({{"alpha", "8"}, {"lora_alpha", "4"}}),
             ContainsSubstring("'alpha' in its header is 8, but 'lora_alpha' in its header is 4"));
  CHECK_THAT(refusal({{"alpha", "8"}}, R"({"lora_alpha": 4})"), ContainsSubstring("in adapter_config.json is 4"));
  CHECK_THAT(refusal({{"network_alpha", "0"}}), ContainsSubstring("not a number above 0"));

  second_rank = 1;
  const auto names_both = Catch::Matches(".*ff.net.2.lora_A.weight' has rank 1, but .* gives the rank as 4.*");
  CHECK_THAT(refusal({}, R"({"peft_type": "LORA", "r": 4, "lora_alpha": 4})"), names_both);
  CHECK_THAT(refusal({}, R"({"r": 4, "lora_alpha": 4, "rank_pattern": {"to_k": 1}})"), names_both);
  CHECK_THAT(refusal({{"lora_adapter_metadata", R"({"transformer.r": 4, "transformer.lora_alpha": 4})"}}), names_both);
  CHECK_THAT(refusal({{"lora_rank", "4"}, {"lora_alpha", "4"}}), names_both);
}

TEST_CASE_METHOD(TwoPairs, "LightX2V's Turbo without an alpha is refused, by its name or by its form") {
  file = folder / "minimax_h3_fl2v_turbo_4step_v0.1.safetensors";
  CHECK_THAT(complaint(stating({})), ContainsSubstring("v0.1 needs 8") && ContainsSubstring("--adapter-alpha"));
  CHECK(scales_of(stating({}, "", 8)) == Scales{2, 2});
  CHECK(scales_of(stating({{"alpha", "8"}})) == Scales{2, 2});

  TensorFile renamed;
  for (const auto& [name, shape] : h3::dit_parameters(h3::Plan::of(on_cpu()).config.dit)) {
    const auto has = [&, &key = name](const char* piece) { return key.find(piece) != std::string::npos; };
    if (shape.size() != 2 || !has("blocks") || has("adaln") || has("gate")) continue;
    const std::string module = name.substr(0, name.rfind('.'));
    renamed.tensors[module + ".lora_A.default.weight"] = at::zeros({128, shape[1]});
    renamed.tensors[module + ".lora_B.default.weight"] = at::zeros({shape[0], 128});
  }
  CHECK_THAT(complaint(with({.adapter = renamed.write(folder / "a.safetensors")})), ContainsSubstring("v0.1 needs 8"));
}

}  // namespace backlot::test
