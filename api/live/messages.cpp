#include "api/live/messages.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "api/request/fields.hpp"
#include "api/request/limits.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::live {
namespace {

using request::Field;
using request::refuse;

/// A session's prompts are written to Redis with each segment.
constexpr std::size_t max_list_bytes = 512 * 1024;
constexpr std::size_t max_list_length = 256;

constexpr double usual_segment_seconds = 5;

std::optional<Field> field_in(const Json& message, const char* name) {
  const auto found = message.find(name);
  return found == message.end() || found->is_null() ? std::nullopt : std::optional{Field{name, *found}};
}

std::string text_of(const Field& field) {
  if (!field.value.is_string()) field.reject("text");
  return std::string{request::trimmed(field.text())};
}

}  // namespace

void check_prompts(const std::vector<std::string>& prompts, const char* name) {
  std::size_t total = 0;
  for (const std::string& prompt : prompts) {
    total += prompt.size();
    if (prompt.size() <= request_limits::prompt_bytes && total <= max_list_bytes) continue;
    refuse(errc::prompt_too_long, name,
           fmt::format("{} is too long: a prompt may have {} bytes, and a list of them {}", name,
                       request_limits::prompt_bytes, max_list_bytes));
  }
}

std::string text_in(const Json& message, const char* name) {
  const auto field = field_in(message, name);
  std::string text = field ? text_of(*field) : "";
  check_prompts({text}, name);
  return text;
}

bool flag_in(const Json& message, const char* name, bool otherwise) {
  const auto field = field_in(message, name);
  if (field && !field->as_boolean().has_value()) field->reject("true or false");
  return field ? *field->as_boolean() : otherwise;
}

int count_in(const Json& message, const char* name, int otherwise) {
  const auto field = field_in(message, name);
  const std::int64_t count = field ? field->integer() : otherwise;
  if (count < 0 || count > std::numeric_limits<int>::max()) field->reject("a count");
  return static_cast<int>(count);
}

std::vector<std::string> prompts_in(const Json& message, const char* name) {
  const auto field = field_in(message, name);
  if (!field) return {};
  if (!field->value.is_array() || field->value.size() > max_list_length) {
    field->reject(fmt::format("a list of up to {} prompts", max_list_length));
  }
  std::vector<std::string> prompts;
  for (const Json& item : field->value) {
    if (std::string prompt = text_of({fmt::format("each of {}", name), item}); !prompt.empty())
      prompts.push_back(std::move(prompt));
  }
  check_prompts(prompts, name);
  return prompts;
}

bool is_for_the_director(std::string_view name) {
  return name.starts_with("rewrite_") || name.ends_with("system_prompt") ||
         request::is_among(name,
                           "type preset_id preset_label curated_prompts initial_rollout_prompt prompt prompt_id "
                           "prompt_window_prompts single_clip_mode generation_segment_cap enhancement_enabled "
                           "auto_extension_enabled loop_generation_enabled");
}

void refuse_unread_fields(const Json& message, request::ClipTerms terms) {
  for (const auto& [name, value] : message.items()) {
    if (!is_for_the_director(name)) request::refuse_unread({name, value}, terms);
  }
}

std::optional<Pacing> pacing_in(const Json& init) {
  const auto duration = field_in(init, "duration_sec");
  if (!duration) return std::nullopt;
  const double seconds = duration->number();

  // DreamVerse plays segments of five seconds. With fewer prompts than those, each must last longer.
  int most = static_cast<int>(prompts_in(init, "curated_prompts").size());
  if (most == 0) most = typed_segments;
  if (const int cap = count_in(init, "generation_segment_cap", 0); cap > 0) most = std::min(most, cap);
  if (flag_in(init, "single_clip_mode", false)) most = 1;
  const int segments = static_cast<int>(std::clamp<double>(std::floor(seconds / usual_segment_seconds), 1, most));
  return Pacing{seconds, segments, most};
}

}  // namespace backlot::live
