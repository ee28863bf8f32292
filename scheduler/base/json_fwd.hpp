#pragma once

#include <nlohmann/json_fwd.hpp>

/// Declares what BACKLOT_JSON or BACKLOT_JSON_ENUM (json.hpp) defines, without the cost of the whole JSON library.
#define BACKLOT_DECLARE_JSON(Type)                       \
  void to_json(nlohmann::json& json, const Type& value); \
  void from_json(const nlohmann::json& json, Type& value) /* NOLINT(bugprone-macro-parentheses) */
