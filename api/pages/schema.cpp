#include <map>

#include <yaml-cpp/yaml.h>

#include "api/routes.hpp"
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

}  // namespace

Answer show_schema(const Call& /*call*/) {
  static const std::map<std::string, std::string> files{
#include "schema.inc"
  };
  static const Json schema = as_json(YAML::Load(files.at("openapi")));
  return http::json_response(schema);
}

}  // namespace backlot
