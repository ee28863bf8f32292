#include "api/request/tree.hpp"

#include <set>

#include <fmt/core.h>

#include "api/request/form.hpp"
#include "api/request/limits.hpp"
#include "api/request/media_signs.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

/// "a[b][]" is a, b and an empty key. A name with brackets in any other arrangement is a single key.
std::vector<std::string> split_name(std::string_view name) {
  std::vector<std::string> keys{std::string{name.substr(0, name.find('['))}};
  for (std::string_view rest = name.substr(keys.front().size()); !rest.empty();) {
    if (!rest.starts_with('[') || !rest.ends_with(']')) return {std::string{name}};
    if (std::ssize(keys) == request_limits::depth) {
      refuse(errc::invalid_form, name, fmt::format("a field may be nested at most {} deep", request_limits::depth));
    }
    keys.emplace_back(take_before(rest, ']').substr(1));
  }
  return keys;
}

/// The place under `node` that `key` names, or null if the node is of another kind.
Json* child(Json& node, const std::string& key, const std::string* next_key) {
  if (node.is_null()) node = key.empty() || key == "0" ? Json::array() : Json::object();
  if (node.is_object()) return key.empty() ? nullptr : &node[key];
  if (!node.is_array()) return nullptr;

  if (key.empty()) {
    // In a[][b], the last element goes on until one of its keys comes again.
    const bool goes_on = next_key && !node.empty() && node.back().is_object() && !node.back().contains(*next_key);
    return goes_on ? &node.back() : &node[node.size()];
  }
  for (std::size_t index = 0; index <= node.size(); ++index) {
    if (key == std::to_string(index)) return &node[index];
  }
  return nullptr;
}

void insert(Json& root, std::string_view name, Json value) {
  const std::vector<std::string> keys = split_name(name);
  Json* node = &root[keys.front()];
  for (std::size_t i = 1; i < keys.size(); ++i) {
    node = child(*node, keys[i], i + 1 < keys.size() ? &keys[i + 1] : nullptr);
    if (!node) {
      refuse(errc::invalid_form, name,
             fmt::format("{} does not fit with the earlier fields named {}", excerpt(name), excerpt(keys.front())));
    }
  }
  if (node->is_null()) {
    *node = std::move(value);
    return;
  }
  if (!node->is_array()) {
    Json list = Json::array();
    list.push_back(std::move(*node));
    *node = std::move(list);
  }
  node->push_back(std::move(value));
}

Upload upload_kind(std::string_view type) {
  if (type.starts_with("image/")) return Upload::image;
  if (type.starts_with("video/")) return Upload::video;
  return type.starts_with("audio/") ? Upload::audio : Upload::unknown;
}

/// A file stays bytes, whatever it holds. A field that takes text decodes it: see Field::as_text().
Json part_value(const FormPart& part, LongValues& long_values) {
  const HeaderValue type{part.content_type};
  const Upload kind = upload_kind(type.word());
  if (part.content.empty()) return "";
  const bool is_upload = part.is_file || kind != Upload::unknown || type.word() == "application/octet-stream";
  if (!is_upload) return require_utf8(long_values.shortened_text(part.content), part.name);
  const std::string bytes = long_values.shortened_file(part.content);
  return Json::binary({bytes.begin(), bytes.end()}, static_cast<std::uint8_t>(kind));
}

bool looks_like_json(std::string_view body) {
  const std::size_t start = body.find_first_not_of("\xEF\xBB\xBF \t\r\n'");
  return start != std::string_view::npos && body[start] == '{';
}

/// The parser keeps only the last value of a name that an object repeats, which must not cost a picture.
class InputNames {
public:
  void hear(Json::parse_event_t event, const Json& parsed, std::string_view param) {
    if (event == Json::parse_event_t::object_start) open_.emplace_back();
    if (event == Json::parse_event_t::object_end) open_.pop_back();
    if (event != Json::parse_event_t::key) return;
    const auto& name = parsed.get_ref<const std::string&>();
    if (names_an_input(name) && !open_.back().insert(name).second) {
      refuse(errc::invalid_json, param.empty() ? name : param,
             fmt::format("an object has {} twice; give it once, with a list if need be", excerpt(name)));
    }
  }

private:
  std::vector<std::set<std::string>> open_;
};

/// Counts the values of a body whose fields hold lists of requests. The parser's time grows with the square of a
/// list's length, so a long one is refused as it comes.
class ListSize {
public:
  bool begins_item(int depth) {
    constexpr int item_depth = 2;
    if (depth < item_depth) items_ = 0;
    items_ += depth == item_depth;
    if (items_ > request_limits::batch_requests || ++values_ > request_limits::list_values) {
      refuse(errc::request_too_large, "",
             fmt::format("a batch may have {} requests, a sequence {} shots, and either {} values in all; split it",
                         request_limits::batch_requests, request_limits::shots, request_limits::list_values));
    }
    return depth == item_depth;
  }

private:
  std::size_t items_ = 0;
  int values_ = 0;
};

/// The parser's complaint, less its own error number and its quotation of the text.
std::string_view reason_of(const Json::exception& problem) {
  std::string_view reason = problem.what();
  take_before(reason, ' ');
  return reason.substr(0, std::min<std::size_t>(reason.find("; last read"), 256));
}

}  // namespace

Json parse_json(std::string_view text, std::string_view param, Bulk bulk) {
  const std::string_view subject = param.empty() ? "the body" : param;
  int values = 0;
  ListSize list;
  InputNames inputs;
  const auto within_limits = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    inputs.hear(event, parsed, param);
    using enum Json::parse_event_t;
    const bool is_value = event == value || event == object_start || event == array_start;
    if (is_value && bulk == Bulk::list && list.begins_item(depth)) values = 0;
    values += is_value;
    if (depth <= request_limits::depth && values <= request_limits::json_values) return true;
    refuse(errc::invalid_json, param,
           fmt::format("{} may have at most {} values, nested at most {} deep", subject, request_limits::json_values,
                       request_limits::depth));
  };
  try {
    return Json::parse(text, within_limits);
  } catch (const Json::exception& problem) {
    const bool unquoted = looks_like_json(text) && text.find('"') == std::string_view::npos;
    refuse(errc::invalid_json, param,
           fmt::format("{} is not valid JSON: {}{}", subject, reason_of(problem),
                       unquoted ? ". It has no double quotes: a shell may have removed them" : ""));
  }
}

Tree decode_tree(std::string_view content_type, const Content& content, Bulk bulk) {
  const HeaderValue type{content_type};
  Tree tree{Json::object()};
  if (bulk == Bulk::list) tree.long_values = LongValues{request_limits::list_text_bytes};
  const std::string start = content.read(0, LongValues::kept_bytes);
  if (trimmed(start).empty() && std::ssize(start) == content.size()) return tree;

  if (type.word() == "multipart/form-data") {
    for (const FormPart& part : parse_multipart(content, type.parameter("boundary").value_or(""))) {
      insert(tree.root, part.name, part_value(part, tree.long_values));
    }
  } else if (type.word() == "application/x-www-form-urlencoded") {
    if (looks_like_json(start)) {
      refuse(errc::missing_parameter, "prompt",
             "the body looks like JSON but is labelled as a form, so it has no prompt; "
             "send the header 'Content-Type: application/json'");
    }
    for (auto& [name, value] : parse_query(tree.long_values.shortened_text(content)))
      insert(tree.root, name, std::move(value));
  } else if (type.word().ends_with("json") || looks_like_json(start)) {  // A browser's fetch() says text/plain.
    tree.root = parse_json(require_utf8(tree.long_values.shortened_text(content), ""), "", bulk);
    tree.was_json = true;
    if (!tree.root.is_object()) {
      refuse(errc::invalid_json, "",
             fmt::format("the body must be a JSON object, not a JSON {}", tree.root.type_name()));
    }
  } else {
    refuse(errc::invalid_content_type, "Content-Type",
           fmt::format("cannot read a body with Content-Type '{}'; send application/json, multipart/form-data or "
                       "application/x-www-form-urlencoded",
                       excerpt(type.word())));
  }
  return tree;
}

}  // namespace backlot::request
