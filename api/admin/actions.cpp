#include <charconv>

#include "actors/runtime/log.hpp"
#include "api/admin/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

std::string operator_of(const Call& call) {
  const ApiKey& key = call.key;
  if (!key.id.empty()) return key.name.empty() ? key.id : fmt::format("{} ({})", key.id, key.name);
  return call.api.settings.access.admin_key.empty() ? "anonymous" : "--admin-key";
}

Action action_of(const Call& call, std::string action, std::string subject, std::string detail) {
  return {std::move(action), std::move(subject), std::move(detail), operator_of(call), call.request.id};
}

void log_action(const Action& action) {
  const bool on_group = action.action.starts_with("group.");
  const logging::About about{logging::Subject{.job = action.subject.starts_with("video_") ? action.subject : "",
                                              .group = on_group ? action.subject : "",
                                              .request_id = action.request_id}};
  logging::info("{} of {}{} by {}", action.action, action.subject,
                action.detail.empty() ? "" : " (" + action.detail + ")", action.by);
}

}  // namespace

Verdict act(const Call& call, std::string action, std::string subject, std::string detail) {
  const Action wanted = action_of(call, std::move(action), std::move(subject), std::move(detail));
  const Verdict verdict = call.api.operations.act(wanted);
  if (verdict == Verdict::done) log_action(wanted);
  return verdict;
}

void record_action(const Call& call, std::string action, std::string subject, std::string detail) {
  const Action done = action_of(call, std::move(action), std::move(subject), std::move(detail));
  log_action(done);
  try {
    call.api.operations.act(done);
  } catch (const Failure& failure) {
    logging::warning("that action may be missing from the audit log: {}", failure.what());
  }
}

std::string verb_of(const Call& call) {
  const std::string route = route_name(call.request);
  return route.substr(route.rfind('/') + 1);
}

Answer show_audit_log(const Call& call) {
  const PageRequest page = requested_page(call.request);
  std::optional<std::int64_t> before;
  if (const auto& after = page.after) {
    const auto [end, error] = std::from_chars(after->data(), after->data() + after->size(), before.emplace());
    if (error != std::errc{} || *end != '\0' || *before < 0) {
      throw Failure{Blame::request, errc::invalid_value, "after must be the `next` of an earlier page.", "after"};
    }
  }
  std::vector<Action> actions = call.api.operations.audit_log(before, page.limit + 1);
  const bool more = std::ssize(actions) > page.limit;
  if (more) actions.pop_back();
  return http::json_response(
      {{"data", actions}, {"next", more && !actions.empty() ? Json(std::to_string(actions.back().number)) : Json{}}});
}

}  // namespace backlot
