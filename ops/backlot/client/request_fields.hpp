#pragma once

#include <optional>
#include <string>

#include "ops/backlot/client/input_files.hpp"
#include "scheduler/base/json.hpp"

/// A request's fields as people write them in a sheet or a film. The same meaning gives the same JSON, however it is
/// spelled, so that saving a file another way makes nothing again. The server judges the values.
namespace backlot::client {

struct RequestField {
  enum class Kind { text, word, whole, number, seed, flag, input, inputs, loras, formats, metadata, metadata_entry };

  std::string name;  ///< As the server knows it. For a metadata_entry, its key.
  Kind kind = Kind::text;

  /// Whether several columns may add to it.
  bool is_list() const { return kind == Kind::inputs || kind == Kind::loras || kind == Kind::formats; }
};

/// Nothing if no request has such a field.
std::optional<RequestField> field_named(std::string_view name);

/// Whether a column or a key is plainly the user's own: notes, comments, or anything that starts with #.
bool is_note(std::string_view name);

/// Why a name that is neither is refused, and what to do.
std::string unknown_field_advice(std::string_view name);

/// Adds the value to the request, unless it is empty. Throws a Failure that says what is wrong with it, but not where.
void add_value(Json& request, const RequestField& field, const Json& value, InputFiles& files,
               const std::string& place);

/// A number, also from text with a decimal comma. Throws as add_value does.
Json number_in(const Json& value);

}  // namespace backlot::client
