// Operations' search. Its script only rules out what it can without decoding a request or opening a pack.

#include "scheduler/base/json.hpp"
#include "storage/jobs/operations.hpp"

namespace backlot {
namespace {

bool holds_text(const Json& value, std::string_view text) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : int{letter}; };
  return value.is_string() && !std::ranges::search(value.get_ref<const std::string&>(), text, {}, lower, lower).empty();
}

bool mentions(Json& job, std::string_view text) {
  Json& status = job["status"];
  Json& request = job["request"];
  const auto holds = [&](const Json& value) { return holds_text(value, text); };
  for (const char* name : {"id", "tenant", "profile", "group", "session", "batch", "request_id"}) {
    if (holds(status[name])) return true;
  }
  const Json& error = status["error"];
  if (error.is_object() && holds(error.value("code", "") + " " + error.value("message", ""))) return true;
  return holds(request["spec"]["prompt"]) || std::ranges::any_of(request["metadata"], holds);
}

}  // namespace

FoundJobs Operations::search(JobSearch search, std::chrono::milliseconds patience) {
  constexpr int most_at_once = 500;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  FoundJobs found{.next = std::move(search.after)};
  int passed_over = 0;
  do {
    const auto wanted = search.limit - std::ssize(found.jobs) + std::min(passed_over, most_at_once);
    Json slice = scripts_.run(
        "search", {{"fields", search.fields}, {"text", search.text}, {"after", found.next}, {"limit", wanted}});
    for (Json& candidate : slice["candidates"]) {
      if (std::ssize(found.jobs) == search.limit) return found;
      found.next = candidate["next"];
      if (search.text.empty() || mentions(candidate["job"], search.text)) {
        found.jobs.push_back(candidate["job"].get<Job>());
      } else {
        ++passed_over;
      }
    }
    found.next = slice["next"];
  } while (!found.next.empty() && std::ssize(found.jobs) < search.limit && std::chrono::steady_clock::now() < deadline);
  return found;
}

}  // namespace backlot
