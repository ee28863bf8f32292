#include "ops/backlot/client/record.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include <fmt/format.h>

#include "ops/backlot/client/http.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::client {
namespace {

Failure unknown(const std::string& why) { return Failure{Blame::dependency, errc::record_unavailable, why}; }

/// The answer, which is sure to have `list`.
Json ask(Http& http, const std::string& path, const char* list) {
  const Reply reply = http.get(path);
  if (reply.status == 401 || reply.status == 403) throw unknown("the record needs the server's --admin-key");
  Json answer = Json::parse(reply.body, nullptr, false);
  if (reply.status == 200 && answer.contains(list)) return answer;
  throw unknown(fmt::format("{}{}: {}", http.url(), path,
                            reply.status == 0 ? reply.body : fmt::format("HTTP status {}", reply.status)));
}

/// The name of each GPU that the group uses, by device. Ranks that share one count once.
std::map<std::string, std::string> gpus_of(const Json& group) {
  std::map<std::string, std::string> gpus;
  for (const Json& rank : group.at("ranks")) {
    const std::string device = rank.value("device", "");
    if (device.starts_with("cuda")) gpus[device] = rank.value("gpu", "");
  }
  return gpus;
}

/// In lower case, with a space around each word.
std::string words_of(std::string text) {
  for (char& letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    letter = std::isalnum(byte) ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  return " " + text + " ";
}

}  // namespace

GpuExpectation GpuExpectation::parse(const std::string& text) {
  GpuExpectation expected;
  const std::size_t cross = text.find_first_not_of(' ', text.find_first_not_of("0123456789"));
  std::from_chars(text.data(), text.data() + text.size(), expected.count);
  if (cross != std::string::npos && (text[cross] == 'x' || text[cross] == 'X')) {
    expected.model = text.substr(std::min(text.size(), text.find_first_not_of(' ', cross + 1)));
  }
  if (expected.count > 0 && !expected.model.empty()) return expected;
  throw Failure{Blame::request, errc::invalid_option,
                fmt::format("--expect-gpus takes a count and a model, such as 4xB200, not '{}'", text)};
}

Json groups_that_ran(const Endpoint& admin, const std::string& job) {
  Http http{admin};
  std::set<std::string> ids;
  const Json details = ask(http, "/admin/api/jobs/" + job, "history");
  for (const Json& event : details["history"]) {
    if (event.value("type", "") == "granted") ids.insert(event.value("group", ""));
  }

  Json groups = Json::array();
  const Json listing = ask(http, "/admin/api/groups", "data");
  for (const Json& group : listing["data"]) {
    const bool still_loaded =
        !group.value("ranks", Json{}).empty() && group.value("profile", "") == details.value("profile", "");
    if (!still_loaded || ids.erase(group.value("id", "")) == 0) continue;
    Json& kept = groups.emplace_back(Json{{"hardware", hardware_of(group)}});
    for (const char* field : {"id", "host", "profile", "ranks", "model"}) kept[field] = group.value(field, Json{});
    kept["setup"] = group.value("setup", Json::object());
  }
  if (!ids.empty())
    throw unknown(
        fmt::format("group {} has stopped or changed its profile since it ran the job; try again", *ids.begin()));
  return groups;
}

std::string hardware_of(const Json& group) {
  std::map<std::string, int> counts;
  for (const auto& [device, name] : gpus_of(group)) ++counts[name.empty() ? "unnamed GPU" : name];
  if (counts.empty()) return fmt::format("{} CPU rank(s)", group.at("ranks").size());
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [name, count] : counts) kinds.push_back(fmt::format("{} x {}", count, name));
  return fmt::format("{}", fmt::join(kinds, " and "));
}

Check check_gpus(const GpuExpectation& expected, const Json& groups) {
  const auto is_the_model = [&](const auto& gpu) {
    return words_of(gpu.second).find(words_of(expected.model)) != std::string::npos;
  };
  bool passed = !groups.empty();
  std::set<std::string> found;
  for (const Json& group : groups) {
    const auto gpus = gpus_of(group);
    passed &= std::ssize(gpus) == expected.count && std::ranges::all_of(gpus, is_the_model);
    found.insert(hardware_of(group));
  }
  return {"gpus", passed, fmt::format("{} x {}", expected.count, expected.model),
          groups.empty() ? "unknown" : fmt::format("{}", fmt::join(found, "; "))};
}

}  // namespace backlot::client
