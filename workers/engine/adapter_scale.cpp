#include "workers/engine/adapter_scale.hpp"

#include <cmath>
#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot::tensor {
namespace {

namespace fs = std::filesystem;

constexpr const char* remedy =
    "give the alpha that it was trained with, as --adapter-alpha or a profile's adapter-alpha";

std::optional<double> positive(const Json& value) {
  return value.is_number() && value > 0 ? std::optional{value.get<double>()} : std::nullopt;
}

/// PEFT's settings, unless they may be those of another adapter in the same folder.
std::optional<fs::path> config_beside(const AdapterFile& file) {
  const fs::path config = fs::absolute(file.path).replace_filename("adapter_config.json");
  if (!fs::exists(config)) return std::nullopt;
  const fs::directory_iterator folder{config.parent_path()};
  const auto is_weights = [](const auto& entry) { return entry.path().extension() == ".safetensors"; };
  const bool belongs = file.path.stem() == "adapter_model" || file.count_keys("base_model.model.") > 0 ||
                       std::count_if(begin(folder), end(folder), is_weights) == 1;
  return belongs ? std::optional{config} : std::nullopt;
}

/// A pattern is a regular expression for the last parts of a module's name. Most files list hundreds of plain names.
std::function<bool(const std::string&)> matcher_for(const std::string& pattern) {
  if (pattern.find_first_of(R"(\^$*+?()[]{}|)") == std::string::npos) {
    return [end = "." + std::string{without_prefix(pattern)}](const std::string& module) {
      return ("." + module).ends_with(end);
    };
  }
  return [expression = std::regex{R"((.*\.)?()" + pattern + ")"}](const std::string& module) {
    return std::regex_match(module, expression);
  };
}

}  // namespace

AdapterScale::AdapterScale(const AdapterFile& file, std::optional<double> chosen) : file_{&file}, chosen_{chosen} {
  if (const std::string text = file.stated("lora_adapter_metadata"); !text.empty()) {
    const Json settings = Json::parse(text, nullptr, false);
    if (!settings.is_object()) throw_bad_file(file.path, "its lora_adapter_metadata is not a JSON object");
    read_peft(settings, "lora_adapter_metadata");
  }
  if (const auto config = config_beside(file)) read_peft(read_json(*config), "adapter_config.json");
  read_header();
}

// diffusers puts the component's name before each key when a pipeline saves an adapter, but not when a model does.
void AdapterScale::read_peft(const Json& settings, const std::string& place) {
  for (const auto& [key, value] : settings.items()) {
    const std::string_view name = without_prefix(key);
    if (value.is_null()) continue;
    if (name == "use_rslora") by_root_of_rank_ |= value == true;
    if (name == "r" || name == "lora_alpha") {
      (name == "r" ? ranks_ : alphas_).general.push_back({fmt::format("'{}' in {}", key, place), positive(value)});
    }
    if (chosen_ || (name != "rank_pattern" && name != "alpha_pattern")) continue;
    for (const auto& [pattern, number] : value.items()) {
      const Stated stated{fmt::format("'{}' of '{}' in {}", pattern, key, place), positive(number)};
      try {
        (name == "rank_pattern" ? ranks_ : alphas_).patterns.push_back({matcher_for(pattern), stated});
      } catch (const std::regex_error&) {
        refuse(stated.place + " is no regular expression that we can read");
      }
    }
  }
}

void AdapterScale::read_header() {
  const Json header = file_->settings();
  const auto is_true = [&](const char* key) { return file_->stated(key) == "true" || file_->stated(key) == "True"; };
  by_root_of_rank_ |= is_true("use_rslora") || is_true("transformer.use_rslora");
  // Tools that resize or convert an adapter apply its alpha, and say so by one of these.
  const bool applied = header.contains("baked_scale") || file_->stated("ss_network_alpha") == "Dynamic";
  needs_none_ = applied || file_->stated("format").starts_with("fastvideo-lora");
  if (applied) return;

  // kohya's converter to lora_A and lora_B applies the alpha too, but leaves the trainer's whole header as it was.
  const bool converted = header.contains("ss_network_module") && file_->count_keys(".lora_down.") == 0;
  const auto stated = [&](std::initializer_list<std::string> keys) {
    std::vector<Stated> found;
    for (const std::string& key : keys) {
      const std::string text = file_->stated(key);
      if (text.empty() || text == "None" || (converted && key.starts_with("ss_"))) continue;
      found.push_back({fmt::format("'{}' in its header", key), positive(header.at(key))});
    }
    return found;
  };
  const auto alphas = stated({"alpha", "lora_alpha", "network_alpha", "ss_network_alpha", "transformer.lora_alpha"});
  if (alphas.empty()) return;  // A rank alone scales nothing, and may be only the largest.
  std::ranges::copy(alphas, std::back_inserter(alphas_.general));
  std::ranges::copy_if(stated({"r", "rank", "lora_rank", "network_dim", "ss_network_dim", "transformer.r"}),
                       std::back_inserter(ranks_.general), [](const Stated& rank) { return rank.value.has_value(); });
}

/// As in PEFT, the first pattern that matches hides all else.
std::vector<AdapterScale::Stated> AdapterScale::claims_about(const Claims& claims, const std::string& key) const {
  const std::string module{without_prefix(std::string_view{key}.substr(0, key.rfind(".lora_")))};
  const auto found = std::ranges::find_if(claims.patterns, [&](const Pattern& one) { return one.matches(module); });
  std::vector<Stated> all = found == claims.patterns.end() ? claims.general : std::vector{found->stated};
  for (const Stated& stated : all) {
    if (!stated.value) refuse(stated.place + " is not a number above 0");
  }
  return all;
}

double AdapterScale::of(const std::string& key, std::int64_t rank, std::optional<double> own) {
  const auto true_rank = static_cast<double>(rank);
  const double divisor = by_root_of_rank_ ? std::sqrt(true_rank) : true_rank;
  if (chosen_) return *chosen_ / divisor;
  if (own) return *own / divisor;

  for (const auto& [place, value] : claims_about(ranks_, key)) {
    if (value == true_rank) continue;
    refuse(fmt::format("tensor '{}' has rank {}, but {} gives the rank as {}, so its scale is unknown", key, rank,
                       place, value.value_or(0)));
  }
  const std::vector<Stated> alphas = claims_about(alphas_, key);
  for (const auto& [place, value] : alphas) {
    if (value == alphas.front().value) continue;
    refuse(fmt::format("{} is {}, but {} is {}", alphas.front().place, alphas.front().value.value_or(0), place,
                       value.value_or(0)));
  }
  if (!alphas.empty()) return alphas.front().value.value_or(0) / divisor;

  if (!needs_none_ && !file_->why_alpha_is_needed.empty())
    refuse("it states no alpha, and " + file_->why_alpha_is_needed);
  if (!needs_none_ && !assumed_) assumed_ = rank;
  return true_rank / divisor;
}

std::optional<std::string> AdapterScale::warning() const {
  if (!assumed_) return std::nullopt;
  return fmt::format(
      "{} states no alpha, so the rank ({}) is assumed, and it is too strong or too weak if it was "
      "trained with another; {}",
      file_->path.string(), *assumed_, remedy);
}

void AdapterScale::refuse(std::string_view why) const {
  throw_bad_file(file_->path, fmt::format("{}; {}", why, remedy));
}

}  // namespace backlot::tensor
