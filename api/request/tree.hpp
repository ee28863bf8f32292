#pragma once

#include <cstdint>
#include <string_view>

#include "api/request/long_values.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::request {

/// An uploaded file is a binary value of the tree, with what it was declared to be as its subtype.
enum class Upload : std::uint8_t { unknown, image, video, audio };

/// A request's body, however it was encoded. A form's values are all strings or uploads.
struct Tree {
  Json root;  ///< An object.
  bool was_json = false;
  LongValues long_values{};
};

/// Whether a body is one request, or has a list of them in one of its fields.
enum class Bulk { one, list };

/// Decodes JSON, a multipart form or a URL-encoded one. In a form, `a[b]`, `a[]`, `a[0]` and `a[][b]` nest, and a
/// repeated name makes a list.
Tree decode_tree(std::string_view content_type, const Content& body, Bulk bulk = Bulk::one);

/// Parses UTF-8 within the limits on depth and size. `param` is the field that held the text, if any.
Json parse_json(std::string_view text, std::string_view param, Bulk bulk = Bulk::one);

}  // namespace backlot::request
