#pragma once

#include "workers/models/ltx2/checkpoint.hpp"
#include "workers/models/ltx2/config_readers.hpp"

namespace backlot::ltx2::configs {

namespace fs = std::filesystem;
using Part = Checkpoint::Part;

Checkpoint in_diffusers_layout(const fs::path& root);
Checkpoint in_fastvideo_layout(const fs::path& root);
Checkpoint in_single_file(const fs::path& file);

// What the three have in common.

std::string same_name(const std::string& name);
bool holds_tensor(const fs::path& stem, const std::string& name);
/// In the order of their names.
std::vector<fs::path> entries_like(const fs::path& folder, std::string_view start, std::string_view end);
[[noreturn]] void throw_no_model(const std::string& why);
[[noreturn]] void throw_ltx_2_5(const fs::path& file, std::string_view key);
/// All layouts have these keys.
void refuse_ltx_2_5(const Section& transformer);
std::string name_for_clients(const fs::path& folder);
/// No config of the original layouts says whether the weights are distilled. Their publishers say it in the name.
std::optional<bool> distilled_by_name(const std::string& name);
void add_gemma(Checkpoint& checkpoint, const fs::path& folder);

/// The configs that every layout has, besides Gemma's.
struct PartConfigs {
  Section connectors;
  Section dit;
  Section video;
  Section audio;
  Section vocoder;
};

void read_parts(const PartConfigs& files, ModelConfig& config);

}  // namespace backlot::ltx2::configs
