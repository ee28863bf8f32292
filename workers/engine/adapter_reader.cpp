#include "workers/engine/adapter_reader.hpp"

#include <cmath>

#include <fmt/ranges.h>

namespace backlot::tensor {
namespace {

namespace fs = std::filesystem;
using Shape = AdapterTarget::Shape;

enum class Role { down, up, alpha, delta, bias_delta, replacement };

struct KeyEnding {
  std::string_view text;
  Role role;
  bool diffsynth = false;  ///< Only DiffSynth writes this after an original name.
};

constexpr std::array<KeyEnding, 10> endings{{{".lora_A.weight", Role::down},
                                             {".lora_B.weight", Role::up},
                                             {".lora_A.default.weight", Role::down},
                                             {".lora_B.default.weight", Role::up, true},
                                             {".lora_down.weight", Role::down},
                                             {".lora_up.weight", Role::up},
                                             {".alpha", Role::alpha},
                                             {".diff", Role::delta},
                                             {".diff_b", Role::bias_delta},
                                             {".set_weight", Role::replacement}}};

/// A module's name without a prefix, and with underscores for dots as kohya writes it. No two modules share one.
std::string flat(std::string_view module) {
  std::string name{without_prefix(module)};
  std::ranges::replace(name, '.', '_');
  return name;
}

std::string module_of(const std::string& parameter) { return parameter.substr(0, parameter.rfind('.')); }

/// Sorts a file's tensors by the parameters that they change.
class AdapterReader {
public:
  AdapterReader(const AdapterFile& file, const AdapterTarget& model) : path_{file.path}, model_{&model} {
    for (const auto& [parameter, shape] : model.parameters) {
      if (!parameter.ends_with(".weight")) continue;
      const std::string module = module_of(parameter);
      const std::string original = module_of(model.original_name(parameter));
      targets_[flat(module)].push_back({module, false});
      if (original != module) targets_[flat(original)].push_back({module, true});
    }
  }

  void add(const std::string& key, const StoredTensor& stored) {
    const std::string_view objection = model_->objection(key);
    require(objection.empty(), key, objection);
    const auto* const ending =
        std::ranges::find_if(endings, [&](const KeyEnding& one) { return key.ends_with(one.text); });
    require(
        ending != endings.end(), key,
        "is no LoRA factor, alpha, diff, diff_b or set_weight; DoRA, LoKr, LoHa and whole checkpoints are not adapters "
        "that can be merged");
    const auto targets = targets_.find(flat(key.substr(0, key.size() - ending->text.size())));
    require(targets != targets_.end(), key, matches_no_parameter);

    const Tensor value = view_of(stored, key);
    require(value.is_floating_point() || ending->role == Role::alpha, key,
            fmt::format("is {}; use unquantised weights", stored.dtype));
    for (const Target& target : targets->second) add_to(target, key, *ending, value);
    ++counts_[ending->role];
  }

  int count(Role role) const { return counts_.contains(role) ? counts_.at(role) : 0; }

  std::map<std::string, Change> changes(AdapterScale& scale) {
    std::map<std::string, Change> all;
    for (auto& [parameter, parts] : parts_) all[parameter] = change_of(parts, scale);
    return all;
  }

private:
  struct Target {
    std::string module;
    bool original;  ///< The key has the original layout's name, and so its rows.
  };
  struct Part {
    std::string key;
    Tensor value;
  };

  void require(bool holds, const std::string& key, std::string_view otherwise) const {
    if (!holds) throw_bad_file(path_, fmt::format("tensor '{}' {}", key, otherwise));
  }

  void add_to(const Target& target, const std::string& key, const KeyEnding& ending, const Tensor& value) {
    const Role role = ending.role;
    const std::string parameter = target.module + (role == Role::bias_delta ? ".bias" : ".weight");
    require(model_->parameters.contains(parameter), key, matches_no_parameter);
    const Shape& own = model_->parameters.at(parameter);
    check_shape(key, role, value, target.original ? model_->original_shape(parameter, own) : own);

    Part& part = parts_[parameter][role == Role::bias_delta ? Role::delta : role];
    require(part.key.empty(), key, fmt::format("and '{}' are the same thing under two names", part.key));
    const bool reordered = target.original && role != Role::down && role != Role::alpha;
    part = {key, reordered ? model_->own_rows(parameter, value, ending.diffsynth) : value};
  }

  void check_shape(const std::string& key, Role role, const Tensor& value, const Shape& parameter) const {
    if (role == Role::alpha) {
      require(value.numel() == 1 && std::isfinite(value.item<double>()), key, "must be one finite number");
      return;
    }
    bool fits = value.sizes().equals(parameter);
    if (role == Role::down || role == Role::up) {
      const int shared = role == Role::down ? 1 : 0;
      fits = parameter.size() == 2 && value.dim() == 2 && value.numel() > 0 && value.size(shared) == parameter[shared];
    }
    require(
        fits, key,
        fmt::format("has shape [{}], which does not fit a parameter of [{}]; the adapter was made for another model, "
                    "or for a pruned checkpoint",
                    fmt::join(value.sizes(), ", "), fmt::join(parameter, ", ")));
  }

  Change change_of(std::map<Role, Part>& parts, AdapterScale& scale) const {
    if (parts.contains(Role::replacement)) {
      const Part& replacement = parts.at(Role::replacement);
      require(parts.size() == 1, replacement.key, fmt::format("replaces what '{}' changes", parts.begin()->second.key));
      return {.replacement = replacement.value};
    }
    const Part& down = parts[Role::down];
    const Part& up = parts[Role::up];
    const Part& own_alpha = parts[Role::alpha];
    Change change{.down = down.value, .up = up.value, .delta = parts[Role::delta].value};
    require(down.key.empty() == up.key.empty(), down.key + up.key, "is a LoRA factor without its partner");
    require(own_alpha.key.empty() || !up.key.empty(), own_alpha.key, "is an alpha without a pair of factors");
    if (up.key.empty()) return change;

    require(up.value.size(1) == down.value.size(0), up.key,
            fmt::format("has rank {}, but its partner has rank {}", up.value.size(1), down.value.size(0)));
    const auto alpha = own_alpha.key.empty() ? std::nullopt : std::optional{own_alpha.value.item<double>()};
    change.scale = scale.of(down.key, down.value.size(0), alpha);
    return change;
  }

  fs::path path_;
  const AdapterTarget* model_;
  std::map<std::string, std::vector<Target>> targets_;  ///< By flat name. A fused projection has three.
  std::map<std::string, std::map<Role, Part>> parts_;   ///< By parameter.
  std::map<Role, int> counts_;
};

/// FastVideo's header says how many tensors it wrote, which shows a file that has lost some.
void check_counts(const AdapterFile& file, const AdapterReader& reader) {
  const std::map<std::string, int> counts{{"low_rank_tensors", reader.count(Role::down) + reader.count(Role::up)},
                                          {"diff_tensors", reader.count(Role::delta) + reader.count(Role::bias_delta)},
                                          {"set_weight_tensors", reader.count(Role::replacement)}};
  for (const auto& [key, count] : counts) {
    const std::string expected = file.stated(key);
    if (expected.empty() || expected == std::to_string(count)) continue;
    throw_bad_file(file.path, fmt::format("its metadata gives {} as {}, but it holds {}; fetch the file again", key,
                                          expected, count));
  }
}

}  // namespace

Adapter read_adapter(const AdapterFile& file, AdapterScale& scale, double strength, const AdapterTarget& target) {
  AdapterReader reader{file, target};
  for (const auto& [key, stored] : file.contents.tensors()) reader.add(key, stored);
  auto changes = reader.changes(scale);
  check_counts(file, reader);
  return {.file = file.path,
          .name = file.name,
          .sha256 = std::async(std::launch::deferred, [contents = file.contents] { return digest(contents.bytes()); }),
          .changes = std::move(changes),
          .strength = strength};
}

}  // namespace backlot::tensor
