#include "ops/backlot/client/host_wait.hpp"

#include <thread>
#include <utility>

#include <fmt/core.h>

#include "ops/backlot/client/table.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {

Json await_drained(Http& http, const std::string& path, Json host) {
  const std::string name = cell(host["name"]);
  std::string said;
  const auto say = [&](const std::string& news) {
    if (std::exchange(said, news) != news) fmt::print(stderr, "{}\n", news);
  };
  const auto give_up = [&](const std::string& reason) {
    return Failure{Blame::request, errc::wrong_state, fmt::format("stopped waiting for {}: {}", name, reason)};
  };

  for (bool answered = true; host["state"] != "drained";) {
    if (host["state"] != "draining") throw give_up("it has been resumed");
    if (answered) say(fmt::format("Waiting for {} job(s) on {}.", cell(host["job_count"]), name));
    std::this_thread::sleep_for(std::chrono::milliseconds{500});

    const Reply reply = http.get(path);
    Json answer = Json::parse(reply.body, nullptr, false);
    answered = reply.status == 200 && answer.is_object();
    if (answered) {
      host = std::move(answer);
    } else if (reply.status == 0 || reply.status == 429 || reply.status >= 500) {
      say(fmt::format("{} cannot answer now. Still waiting.", http.url()));
    } else {
      throw give_up(answer.contains("message") ? cell(answer["message"]) : fmt::format("HTTP status {}", reply.status));
    }
  }
  return host;
}

}  // namespace backlot::client
