#include "workers/models/h3/qkv_order.hpp"

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/safetensors.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;

constexpr const char* config_key = "checkpoint_qkv_layout";  // As SGLang spells it.

QkvOrder order_named(const fs::path& file, std::string_view key, const Json& name) {
  if (name == "interleaved" || name == "grouped") return QkvOrder::by_head;
  if (name == "stacked" || name == "contiguous" || name == "native") return QkvOrder::stacked;
  tensor::throw_bad_file(file,
                         fmt::format(R"('{}' is {}, and must be "interleaved" or "stacked")", key, to_text(name)));
}

}  // namespace

std::optional<QkvOrder> stated_qkv_order(const fs::path& path, const tensor::SafetensorsFile& file) {
  const auto& header = file.metadata();
  if (header.contains("qkv_layout")) return order_named(path, "qkv_layout", header.at("qkv_layout"));
  if (header.contains("converted_layout") && header.at("converted_layout").starts_with("comfyui")) {
    return QkvOrder::stacked;
  }
  return std::nullopt;
}

QkvOrder qkv_order_of(const fs::path& stem) {
  const fs::path config = stem.parent_path() / "config.json";
  if (const Json name = tensor::read_json(config).value(config_key, Json{}); !name.is_null()) {
    return order_named(config, config_key, name);
  }

  const std::set<fs::path> files = tensor::files_at(stem);
  const auto present = std::ranges::find_if(files, [](const fs::path& file) { return fs::exists(file); });
  if (present == files.end()) return QkvOrder::by_head;  // The load says what is missing.
  const tensor::SafetensorsFile file{*present};
  if (const auto stated = stated_qkv_order(*present, file)) return *stated;
  // Comfy-Org's files carry a config, and DeepBeepMeep's the origin of their unchanged rows. MiniMax's are shards.
  const bool stacked = file.metadata().contains("config");
  const bool by_head = file.metadata().contains("repo_id") && file.metadata().contains("partition");
  if (stacked != by_head) return stacked ? QkvOrder::stacked : QkvOrder::by_head;
  if (files.size() > 1 && !stacked) return QkvOrder::by_head;
  tensor::throw_bad_file(
      *present,
      fmt::format(R"(nothing tells how the rows of qkv_proj lie, and the wrong order gives noise. In {}, set )"
                  R"("{}" to "stacked" for a file from ComfyUI, or "interleaved" for MiniMax's shards joined)",
                  config.string(), config_key));
}

}  // namespace backlot::h3
