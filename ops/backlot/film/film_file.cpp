#include "ops/backlot/film/film_file.hpp"

#include <cmath>

#include <fmt/core.h>
#include <toml++/toml.h>

#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "ops/backlot/client/request_fields.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

[[noreturn]] void reject_key(const std::string& why) { throw Failure{Blame::request, errc::invalid_value, why}; }

Json json_of(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string{key.str()}] = json_of(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) items.push_back(json_of(item));
    return items;
  }
  if (const auto text = node.value_exact<std::string>()) return *text;
  if (const auto flag = node.value_exact<bool>()) return *flag;
  if (const auto whole = node.value_exact<std::int64_t>()) return *whole;
  if (const auto number = node.value_exact<double>(); number && std::isfinite(*number)) return *number;
  reject_key("it must be text in quotes, a number, true or false");
}

class FilmReader {
public:
  explicit FilmReader(const std::filesystem::path& path) : film_{.path = path} {}

  Film read() && {
    const std::string text = read_text_file(film_.path, "save it as UTF-8");
    toml::table top;
    try {
      top = toml::parse(text);
    } catch (const toml::parse_error& error) {
      refuse_mistakes({fmt::format("{}: {}. Write TOML, such as seconds = 2.5 and prompt = \"a red ball\"",
                                   line_of(error.source()), printable(error.description()))});
    }
    film_.request = read_table(top, {}, &FilmReader::read_top_key);
    refuse_mistakes(mistakes_);
    if (film_.request.value("shots", Json{}).empty())
      refuse_mistakes({film_.path.string() + " has no shots; begin each with a line [[shots]]"});
    return std::move(film_);
  }

private:
  struct Part {
    std::string param;  ///< Such as "shots[2].".
    std::string label;  ///< Such as ", shot 3".
  };
  struct Key {
    std::string typed;
    std::string name;
    const toml::node& node;
    std::string place;
  };
  /// Adds the key to `into`, and returns the name that it has there.
  using KeyReader = std::string (FilmReader::*)(const Key& key, Json& into);

  std::string line_of(const toml::source_region& region) const {
    return fmt::format("{}, line {}", film_.path.string(), region.begin.line);
  }

  Json read_table(const toml::table& table, const Part& part, KeyReader read_key) {
    Json object = Json::object();
    for (const auto& [name, node] : table) {
      const std::string typed{name.str()};
      const Key key{typed, plain_name(typed), node,
                    fmt::format("{}{}, key {}", line_of(node.source()), part.label, quoted_start(typed))};
      if (is_note(typed) || key.name == "name" || key.name == "title") continue;
      try {
        film_.places[part.param + (this->*read_key)(key, object)] = key.place;
      } catch (const Failure& failure) {
        mistakes_.push_back(fmt::format("{}: {}", key.place, failure.what()));
      }
    }
    return object;
  }

  std::string read_list(const Key& key, Json& into, const char* name, const char* noun, KeyReader read_key) {
    const toml::array* const tables = key.node.as_array();
    if (!tables || !tables->is_array_of_tables() || into.contains(name))
      reject_key(fmt::format("begin each {} with a line [[{}]]", noun, name));
    for (std::size_t index = 0; index < tables->size(); ++index) {
      const toml::table& table = *tables->at(index).as_table();
      const std::string param = fmt::format("{}[{}]", name, index);
      const std::string label = fmt::format(", {} {}", noun, index + 1);
      film_.places[param] = line_of(table.source()) + label;
      into[name].push_back(read_table(table, {param + ".", label}, read_key));
    }
    return name;
  }

  std::string read_field(const Key& key, Json& into) {
    const std::optional<RequestField> field = field_named(key.typed);
    if (!field) reject_key("a request has no such field; correct it, or make the line a comment with #");
    // An empty list is how a shot does without the film's references or LoRAs.
    if (field->is_list() && key.node.is_array()) into.emplace(field->name, Json::array());
    add_value(into, *field, json_of(key.node), film_.files, key.place);
    return field->name;
  }

  std::string read_top_key(const Key& key, Json& into) {
    if (key.name == "shots" || key.name == "shot")
      return read_list(key, into, "shots", "shot", &FilmReader::read_shot_key);
    if (key.name == "soundtrack") return read_list(key, into, "soundtrack", "sound", &FilmReader::read_sound_key);
    if (key.name == "join" || key.name == "video") reject_key("it belongs to a shot, below a line [[shots]]");
    if (key.name != "model_gain") return read_field(key, into);
    into[key.name] = number_in(json_of(key.node));
    return key.name;
  }

  std::string read_shot_key(const Key& key, Json& into) {
    if (request::is_among(key.name, "formats format model_gain priority"))
      reject_key("it is for the whole film; move it above the first [[shots]]");
    if (key.name != "join" && key.name != "video") return read_field(key, into);
    const std::string text = text_of(key);
    if (key.name == "video" && (!text.starts_with("video_") || text.find_first_of("./") != std::string::npos)) {
      reject_key("a shot cannot be a file; give the id of a finished video on the server at --url, like video_0123");
    }
    into[key.name] = request::lowercase(text);
    return key.name;
  }

  std::string read_sound_key(const Key& key, Json& into) {
    if (key.name == "file" || key.name == "asset") {
      if (into.contains("asset")) reject_key("a sound has one file or one asset; keep one");
      const std::string text = text_of(key);
      const bool is_path = key.name == "file" || film_.files.has(text);
      std::string asset = is_path ? film_.files.locator_of(text, key.place) : text;
      if (constexpr std::string_view scheme = "asset://"; asset.starts_with(scheme)) asset.erase(0, scheme.size());
      if (asset.find("://") != std::string::npos) reject_key("a sound must be a local file or an asset; download it");
      into["asset"] = asset;
      return "asset";
    }
    if (key.name == "mode") {
      into[key.name] = request::lowercase(text_of(key));
    } else if (request::is_among(key.name, "at from seconds gain gain_db fade_in fade_out")) {
      into[key.name] = number_in(json_of(key.node));
    } else {
      reject_key(
          "a sound may have file or asset, at, from, seconds, gain, gain_db, fade_in, fade_out and mode. The "
          "film's own keys go above the first table");
    }
    return key.name;
  }

  static std::string text_of(const Key& key) {
    if (!key.node.is_string()) reject_key("it must be text in quotes");
    return stripped(key.node.value_or(std::string_view{}));
  }

  Film film_;
  std::vector<std::string> mistakes_;
};

}  // namespace

std::string Film::place_of(const std::string& param) const {
  const auto known = [&](std::string part) {
    while (!part.empty() && !places.contains(part)) {
      const std::size_t last = part.find_last_of(".[");
      part.resize(last == std::string::npos ? 0 : last);
    }
    return part;
  };
  const std::string nearest = known(param);
  if (nearest.empty()) return path.string();
  // A shot that lacks the key may have it from the top of the file.
  if (nearest.starts_with("shots[") && nearest.ends_with(']') && param.size() > nearest.size()) {
    if (const std::string shared = known(param.substr(nearest.size() + 1)); !shared.empty()) {
      const std::string& shot = places.at(nearest);
      return fmt::format("{}, for{}", places.at(shared), shot.substr(shot.rfind(',') + 1));
    }
  }
  return places.at(nearest);
}

Film read_film(const std::filesystem::path& path) { return FilmReader{path}.read(); }

}  // namespace backlot::client
