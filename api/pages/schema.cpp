#include "api/pages/schema.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "api/pages/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

Json as_json(const YAML::Node& node) {
  if (node.IsNull()) return nullptr;
  if (node.IsScalar()) {
    const bool quoted = node.Tag() == "!";
    const Json literal = quoted ? Json{} : Json::parse(node.Scalar(), nullptr, false);
    return literal.is_number() || literal.is_boolean() ? literal : Json(node.Scalar());
  }
  Json json = node.IsMap() ? Json::object() : Json::array();
  for (const auto& child : node) {
    if (node.IsMap()) {
      json[child.first.Scalar()] = as_json(child.second);
    } else {
      json.push_back(as_json(child));
    }
  }
  return json;
}

void widen(Json& schema, double least, double most) {
  schema["minimum"] = std::min(least, schema.value("minimum", least));
  schema["maximum"] = std::max(most, schema.value("maximum", most));
}

/// Widens the schemas to admit what the family does.
void add_family(Json& schemas, const ModelFamily& family) {
  const auto& [stride, offset, least, most] = family.frames;
  widen(schemas["Frames"], least, most);
  std::vector<int> rates = family.other_rates;
  rates.push_back(family.format.fps);
  for (const int fps : rates) {
    const MediaFormat format = family.format_at(fps);
    widen(schemas["Seconds"], format.seconds_of(least), format.seconds_of(most));
    widen(schemas["Fps"], fps, fps);
  }
  schemas["Side"]["minimum"] =
      std::min(family.canvas.multiple, schemas["Side"].value("minimum", family.canvas.multiple));
  for (const char* name : {"Frames", "Seconds"}) {
    const std::string before = schemas[name].value("description", "");
    schemas[name]["description"] = fmt::format("{}{}{} rounds up to {}n + {} frames.", before,
                                               before.empty() ? "" : " ", family.names.back(), stride, offset);
  }
  for (const Parameter& row : family.parameters) {
    if (!row.by_request) continue;
    schemas["Submission"]["properties"][row.name] = schemas["Video"]["properties"][row.name] = schema_of(row);
  }
}

}  // namespace

Json schema_of(const Parameter& row) {
  using enum Parameter::Type;
  Json schema{{"type", "string"}, {"description", row.help}};
  if (row.type == flag) schema["type"] = "boolean";
  if (row.type == choice) schema["enum"] = row.choices;
  if (row.type == positive) schema.update({{"type", "number"}, {"exclusiveMinimum", 0}});
  if (row.type == whole || row.type == number) {
    schema.update({{"type", row.type == whole ? "integer" : "number"}, {"minimum", row.least}, {"maximum", row.most}});
  }
  return schema;
}

Answer show_schema(const Call& call) {
  static const std::map<std::string, std::string> files{
#include "schema.inc"
  };
  static const Json written = as_json(YAML::Load(files.at("openapi")));
  Json schema = written;
  for (const ModelFamily* family : model_families()) {
    const auto is_of_it = [&](const ModelProfile& profile) { return &profile.family() == family; };
    if (std::ranges::any_of(call.api.settings.profiles, is_of_it)) add_family(schema["components"]["schemas"], *family);
  }
  return http::json_response(schema);
}

}  // namespace backlot
