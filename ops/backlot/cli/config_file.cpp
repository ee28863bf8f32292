#include "ops/backlot/cli/config_file.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>
#include <functional>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "api/request/limits.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

constexpr const char* how_to_write = "Write UTF-8 lines such as port = 8000 and model = \"/models/h3\"";

Failure mistake(const toml::source_region& place, std::string_view what) {
  return Failure{Blame::request, "invalid_option",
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
    if (name == "profile" && node.is_array()) return fmt::format("{}", fmt::join(texts(), ","));
    if (name == "profile") reject("a name or a list of names; a profile is defined under [profiles.NAME]");
    throw mistake(node.source(), fmt::format("'{}' is not a single value. {}", name, how_to_write));
  }
};

Size size_of(const Setting& setting) {
  const std::string text = setting.node.value_or(std::string{});
  Size size;
  const char* const end = text.data() + text.size();
  const char* const times = std::from_chars(text.data(), end, size.width).ptr;
  const bool parsed = *times == 'x' && std::from_chars(times + 1, end, size.height).ptr == end;
  const auto is_legal = [](int side) { return side >= canvas_multiple && side % 2 == 0; };
  if (!parsed || !is_legal(size.width) || !is_legal(size.height) || !canvas_for_ratio(size.width, size.height) ||
      std::int64_t{size.width} * size.height > max_canvas_pixels) {
    setting.reject(
        fmt::format("like \"1344x768\": even sides of {0} or more, from 1:{1} to {1}:1, and no larger in area",
                    canvas_multiple, max_aspect_ratio));
  }
  return size;
}

int frames_of(const Setting& seconds) {
  const auto frames = playable_frames(frames_in(seconds.node.value_or(0.0)));
  if (!frames) seconds.reject("a number from 4 to 15");
  return *frames;
}

std::vector<double> ladder_of(const Setting& setting) {
  std::vector<double> ladder;
  for (const Setting& level : setting.items()) ladder.push_back(level.number(0, 1));
  const bool falls = std::ranges::adjacent_find(ladder, std::less_equal{}) == ladder.end();
  if (ladder.empty() || std::ssize(ladder) > request_limits::steps || !falls || ladder.back() == 0) {
    setting.reject("each run's noise level, falling and without the final 0, like [1, 0.75, 0.5, 0.25]");
  }
  return ladder;
}

/// The built-in profile that it names as its base, or else the one of its own name, or else h3.
ModelProfile base_of(const std::string& name, const toml::table& table) {
  const std::vector<ModelProfile>& builtin = builtin_profiles();
  const toml::node* const stated = table.get("base");
  const auto found = std::ranges::find(builtin, stated ? Setting{"base", *stated}.text() : name, &ModelProfile::name);
  if (stated && found == builtin.end()) Setting{"base", *stated}.reject("a built-in profile: h3 or fast-h3");
  ModelProfile base = found == builtin.end() ? builtin.front() : *found;
  if (base.name != name) base.aliases.clear();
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
  Recipe& recipe = profile.recipe;
  const std::map<std::string, std::function<void(const Setting&)>> keys{
      {"base", [](const Setting&) {}},
      {"aliases", [&](const Setting& s) { profile.aliases = s.texts(); }},
      {"model", [&](const Setting& s) { profile.checkpoint = s.text(); }},
      {"revision", [&](const Setting& s) { profile.revision = s.text(); }},
      {"adapter", [&](const Setting& s) { recipe.adapter = s.text(); }},
      {"adapter-strength", [&](const Setting& s) { recipe.adapter_strength = s.number(-100, 100); }},
      {"adapter-alpha", [&](const Setting& s) { recipe.adapter_alpha = s.number(0.001, 100'000); }},
      {"steps", [&](const Setting& s) { profile.steps = s.whole(1, request_limits::steps); }},
      {"distilled", [&](const Setting& s) { profile.distilled = s.flag(); }},
      {"ladder", [&](const Setting& s) { recipe.ladder = ladder_of(s); }},
      {"flow-shift", [&](const Setting& s) { recipe.flow_shift = s.number(0.001, 1000); }},
      {"audio-flow-shift", [&](const Setting& s) { recipe.audio_flow_shift = s.number(0.001, 1000); }},
      {"sparsity", [&](const Setting& s) { recipe.sparsity = s.number(0, 0.99); }},
      {"size", [&](const Setting& s) { profile.size = size_of(s); }},
      {"seconds", [&](const Setting& s) { profile.frames = frames_of(s); }},
      {"group-size", [&](const Setting& s) { profile.group_size = s.whole(1, 8); }}};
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

  profile.flow_shift = recipe.flow_shift.value_or(profile.flow_shift);
  profile.audio_flow_shift = recipe.audio_flow_shift.value_or(profile.audio_flow_shift);
  if (const int runs = static_cast<int>(recipe.ladder.size()); runs > 0) {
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
    throw Failure{Blame::request, "invalid_option", fmt::format("--config {} is not a file", path)};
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
