#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/request/unread.hpp"
#include "scheduler/base/json_fwd.hpp"

/// Reads the fields of a client's message. One that is absent or null has its default, and one of the wrong type or
/// size throws a Failure that blames the request.
namespace backlot::live {

/// The most prompts that a typed one is made into.
inline constexpr int typed_segments = 6;

/// Trimmed, and no longer than a prompt may be.
std::string text_in(const nlohmann::json& message, const char* name);
bool flag_in(const nlohmann::json& message, const char* name, bool otherwise);
int count_in(const nlohmann::json& message, const char* name, int otherwise);

/// Without the empty ones.
std::vector<std::string> prompts_in(const nlohmann::json& message, const char* name);
void check_prompts(const std::vector<std::string>& prompts, const char* name);

/// Whether the field holds prompts, or steers them, and so has no bearing on how a clip is made.
bool is_for_the_director(std::string_view name);

/// Refuses media or a clip's settings in a message that is not an init message, where nothing would follow them.
void refuse_unread_fields(const nlohmann::json& message, request::ClipTerms terms);

/// How an init message's `duration_sec`, which is the length of the whole stream, is shared among segments.
struct Pacing {
  double seconds = 0;
  int segments = 0;
  int most_segments = 0;  ///< That there are prompts for.
};
std::optional<Pacing> pacing_in(const nlohmann::json& init);

}  // namespace backlot::live
