#include "ops/backlot/client/bulk_action.hpp"

#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "api/request/names.hpp"
#include "ops/backlot/client/table.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {
namespace {

/// Adds up the parts in which the server answers. `as_of` is null until the count has given it.
Json all_parts(const std::function<Json(const std::string&)>& post, bool confirmed, Json as_of) {
  int count = 0;
  Json skipped = Json::array();
  for (std::string after;;) {
    const Json part =
        post(fmt::format("&confirm={}&as_of={}&after={}", confirmed, as_of.is_null() ? "" : to_text(as_of), after));
    count += part.at("count").get<int>();
    for (const Json& job : part.at("skipped")) skipped.push_back(job);
    as_of = part.at("as_of");
    if (part.at("next").is_null()) return {{"count", count}, {"skipped", skipped}, {"as_of", as_of}};
    after = part["next"];
  }
}

bool operator_agrees(const std::string& action) {
  if (isatty(STDIN_FILENO) == 0) {
    fmt::print(stderr, "Nothing was done. To {} them without a terminal, add --yes.\n", action);
    return false;
  }
  fmt::print(stderr, "Go on? [y/N] ");
  if (std::string typed; std::getline(std::cin, typed) && request::is_among(plain_name(typed), "y yes")) return true;
  fmt::print(stderr, "Nothing was done.\n");
  return false;
}

}  // namespace

int act_on_many(const AdminOptions& options, const std::function<Json(const std::string&)>& post) {
  const Json counted = all_parts(post, false, nullptr);
  const int count = counted["count"];
  fmt::print(stderr, "{} job(s) to {}.\n", count, options.action);
  if (count == 0 && options.action == "retry")
    fmt::print(stderr, "Jobs that have had a retry are left out, as are shots and live segments.\n");
  if (count > 0 && !options.yes && !operator_agrees(options.action)) return 1;

  Json done = count > 0 ? all_parts(post, true, counted["as_of"]) : counted;
  done["counted"] = count;
  if (options.json) {
    fmt::print("{}\n", done.dump(2, ' ', true));
  } else {
    for (const Json& job : done["skipped"]) fmt::print("Skipped {}: {}\n", cell(job["id"]), cell(job["message"]));
    const bool is_short = done["count"].get<int>() + std::ssize(done["skipped"]) < count;
    fmt::print("{} {} job(s).{}\n", options.action == "cancel" ? "Cancelled" : "Retried", cell(done["count"]),
               is_short ? " The others had moved on since the count, or went with their sequences." : "");
  }
  return done["skipped"].empty() ? 0 : 1;
}

}  // namespace backlot::client
