#include "ops/backlot/cli/config_file.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <functional>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"

namespace backlot {
namespace {

constexpr const char* how_to_write = "Write UTF-8 lines such as port = 8000 and model = \"/models/h3\"";

Failure mistake(const toml::source_region& place, std::string_view what) {
  return Failure{Blame::request, errc::invalid_option,
                 fmt::format("{}, line {}: {}", place.path ? *place.path : "--config", place.begin.line, what)};
}

std::string with_dashes(const toml::key& key) {
  std::string name{key.str()};
  std::ranges::replace(name, '_', '-');
  return name;
}

/// One key's value. Each reading refuses any other type.
struct Setting {
  std::string name;
  const toml::node& node;

  [[noreturn]] void reject(std::string_view expected) const {
    throw mistake(node.source(), fmt::format("{} must be {}", name, expected));
  }

  std::string text() const {
    const auto text = node.value_exact<std::string>();
    if (!text || text->empty()) reject("text in quotes");
    return *text;
  }

  bool flag() const {
    if (!node.is_boolean()) reject("true or false");
    return node.value_or(false);
  }

  double number(double least, double most) const {
    const auto number = node.value<double>();
    const bool within = number && *number >= least && *number <= most;
    if (!within) reject(fmt::format("a number from {} to {}", least, most));
    return *number;
  }

  int whole(int least, int most) const {
    const auto whole = node.value_exact<std::int64_t>();
    if (!whole || *whole < least || *whole > most) reject(fmt::format("a whole number from {} to {}", least, most));
    return static_cast<int>(*whole);
  }

  std::vector<Setting> items() const {
    if (!node.is_array()) reject("a list in square brackets");
    std::vector<Setting> items;
    for (const toml::node& item : *node.as_array()) items.push_back({"each of " + name, item});
    return items;
  }

  std::vector<std::string> texts() const {
    std::vector<std::string> texts;
    for (const Setting& item : items()) texts.push_back(item.text());
    return texts;
  }

  std::string as_flag() const {
    if (const auto text = node.value_exact<std::string>()) return *text;
    if (const auto flag = node.value_exact<bool>()) return *flag ? "true" : "false";
    if (const auto whole = node.value_exact<std::int64_t>()) return std::to_string(*whole);
    if (const auto number = node.value_exact<double>()) return fmt::format("{}", *number);
    if ((name == "profile" || name == "cors-origin") && node.is_array())
      return fmt::format("{}", fmt::join(texts(), ","));
    if (name == "profile") reject("a name or a list of names; a profile is defined under [profiles.NAME]");
    throw mistake(node.source(), fmt::format("'{}' is not a single value. {}", name, how_to_write));
  }
};

Size size_of(const Setting& setting, const CanvasRule& canvas) {
  const std::string text = setting.node.value_or(std::string{});
  Size size;
  const char* const end = text.data() + text.size();
  const char* const times = std::from_chars(text.data(), end, size.width).ptr;
  const bool parsed = *times == 'x' && std::from_chars(times + 1, end, size.height).ptr == end;
  if (!parsed || !canvas.allows_side(size.width) || !canvas.allows_side(size.height) ||
      !canvas.allows_ratio(size.width, size.height) || std::int64_t{size.width} * size.height > canvas.max_pixels()) {
    setting.reject(
        fmt::format("like \"{2}x{3}\": even sides of {0} or more, from 1:{1} to {1}:1, and no larger in area",
                    canvas.multiple, canvas.max_ratio, canvas.largest.width, canvas.largest.height));
  }
  return size;
}

int frames_of(const Setting& seconds, const ModelFamily& family) {
  if (const auto frames = family.frames_for(seconds.node.value_or(0.0))) return *frames;
  seconds.reject("a number " + family.frames.range_in_seconds(family.format.fps));
}

ParameterValue value_of(const Setting& setting, const Parameter& row) {
  using enum Parameter::Type;
  const toml::node& node = setting.node;
  std::optional<ParameterValue> value;
  if (row.type == flag) value = node.value_exact<bool>();
  if (row.type == whole) value = node.value_exact<std::int64_t>();
  if (row.type == number || row.type == positive) value = node.value<double>();
  if (row.type == text || row.type == choice) value = node.value_exact<std::string>();
  if (row.type == ladder) {
    std::vector<double> levels;
    for (const Setting& level : setting.items()) levels.push_back(level.number(0, 1));
    value = levels;
  }
  if (!value || !row.admits(*value)) setting.reject(row.expected());
  return *value;
}

const ModelFamily& stated_family(const Setting& setting) {
  std::vector<std::string> names;
  for (const ModelFamily* family : model_families()) {
    if (names.emplace_back(family->name) == setting.text()) return *family;
  }
  setting.reject(fmt::format("one of {}", fmt::join(names, ", ")));
}

const ModelProfile& stated_base(const Setting& setting, const std::vector<ModelProfile>& candidates) {
  std::vector<std::string> names;
  for (const ModelProfile& profile : candidates) {
    if (names.emplace_back(profile.name) == setting.text()) return profile;
  }
  setting.reject(fmt::format("a built-in profile: {}", fmt::join(names, " or ")));
}

/// Of the built-in profiles, or those of the family that it names: its base, or else the one of its own name, or else
/// the first.
ModelProfile base_of(const std::string& name, const toml::table& table) {
  const toml::node* const family = table.get("family");
  const std::vector<ModelProfile>& candidates =
      family ? stated_family({"family", *family}).profiles : builtin_profiles();
  const auto namesake = std::ranges::find(candidates, name, &ModelProfile::name);
  ModelProfile base = namesake == candidates.end() ? candidates.front() : *namesake;
  if (const toml::node* const stated = table.get("base")) base = stated_base({"base", *stated}, candidates);
  if (base.name != name) base.aliases = base.weight_names = {};
  base.name = name;
  return base;
}

ModelProfile read_profile(const std::string& name, const toml::node& node) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  if (!node.is_table() || name.empty() || !std::ranges::all_of(name, is_plain)) {
    throw mistake(node.source(),
                  "a profile is a table [profiles.NAME], with a name of letters, digits, '-', '_' and '.'");
  }
  const toml::table& table = *node.as_table();
  ModelProfile profile = base_of(name, table);
  const ModelFamily& family = profile.family();
  std::map<std::string, std::function<void(const Setting&)>> keys{
      {"base", [](const Setting&) {}},
      {"family", [](const Setting&) {}},
      {"aliases", [&](const Setting& s) { profile.aliases = s.texts(); }},
      {"model", [&](const Setting& s) { profile.checkpoint = s.text(); }},
      {"revision", [&](const Setting& s) { profile.revision = s.text(); }},
      {"steps", [&](const Setting& s) { profile.steps = s.whole(1, max_steps); }},
      {"distilled", [&](const Setting& s) { profile.distilled = profile.few_step_weights = s.flag(); }},
      {"size", [&](const Setting& s) { profile.size = size_of(s, family.canvas); }},
      {"seconds", [&](const Setting& s) { profile.frames = frames_of(s, family); }},
      {"group-size", [&](const Setting& s) { profile.group_size = s.whole(1, 8); }}};
  for (const Parameter& row : family.parameters) {
    if (row.by_profile)
      keys[row.dashed_name()] = [&](const Setting& s) { profile.parameters.set(row.name, value_of(s, row)); };
  }
  for (const auto& [key, value] : table) {
    if (const auto read = keys.find(with_dashes(key)); read != keys.end()) {
      read->second({read->first, value});
      continue;
    }
    std::string known;
    for (const auto& [other, read] : keys) known += (known.empty() ? "" : ", ") + other;
    throw mistake(
        value.source(),
        fmt::format("a profile has no key '{}'; it may have {}. Flags go above the first table", key.str(), known));
  }

  profile.states_size = table.contains("size");
  profile.states_steps = table.contains("steps");
  if (const int runs = static_cast<int>(profile.parameters.numbers("ladder").size()); runs > 0) {
    if (const toml::node* steps = table.get("steps"); steps && profile.steps != runs) {
      Setting{"steps", *steps}.reject(fmt::format("{}, the length of the ladder, or left out", runs));
    }
    profile.steps = runs;
    profile.distilled = true;
  }
  return profile;
}

}  // namespace

ConfigFile read_config_file(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    throw Failure{Blame::request, errc::invalid_option, fmt::format("--config {} is not a file", path)};
  }
  toml::table table;
  try {
    table = toml::parse_file(path);
  } catch (const toml::parse_error& problem) {
    throw mistake(problem.source(), fmt::format("{}. {}", problem.description(), how_to_write));
  }

  ConfigFile file;
  for (const auto& [key, value] : table) {
    const Setting setting{with_dashes(key), value};
    if (setting.name != "profiles") {
      file.settings[setting.name] = setting.as_flag();
      continue;
    }
    if (!value.is_table()) setting.reject("tables, each [profiles.NAME]; choose among them with profile = [\"NAME\"]");
    for (const auto& [name, keys] : *value.as_table())
      file.profiles.push_back(read_profile(std::string{name.str()}, keys));
  }
  return file;
}

}  // namespace backlot
