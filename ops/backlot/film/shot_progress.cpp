#include "ops/backlot/film/shot_progress.hpp"

#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

void ShotProgress::show(const Json& sequence) {
  const auto progress_of = [](const Json& job) -> Json {
    return {{"stage", text_at(job, "/stage", text_at(job, "/status"))},
            {"progress", job.value("progress", Json{})},
            {"eta_seconds", job.value("eta_seconds", Json{})}};
  };
  std::vector<std::pair<std::string, Json>> bars{{"film    ", progress_of(sequence)}};
  for (int number = 0; const Json& shot : sequence.value("shots", Json::array())) {
    ++number;
    const std::string status = text_at(shot, "/status");
    if (status == "in_progress") bars.emplace_back(fmt::format("shot {:<3}", number), progress_of(shot));
    if (status != "completed" || !finished_.insert(number).second) continue;
    const Json seed = shot.value("seed", Json{});
    display_.say(fmt::format("shot {} is {}{}", number, shot.value("reused", Json{}) == true ? "unchanged" : "finished",
                             seed.is_null() ? "" : fmt::format(" (seed {})", to_text(seed))));
  }
  display_.show_all(bars);
}

}  // namespace backlot::client
