#include "storage/jobs/finishing_store.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

std::optional<Job> FinishingStore::claim(bool slow_too, const std::string& host) {
  const Json args{{"slow_too", slow_too}, {"host", host}, {"nonce", scripts_.options().make_nonce()}};
  return scripts_.run("claim_finishing", args).get<JobAnswer>().job;
}

Verdict FinishingStore::renew(const Lease& lease, int frames) {
  return scripts_.run("renew_finishing", {{"lease", lease}, {"frames", frames}})["verdict"];
}

Verdict FinishingStore::release(const Lease& lease, const Error& error, std::chrono::milliseconds delay) {
  return scripts_.run("report_finishing", {{"lease", lease}, {"error", error}, {"delay_ms", delay.count()}})["verdict"];
}

Verdict FinishingStore::publish(const Lease& lease, const Finished& finished) {
  const auto& [video, files, warnings] = finished;
  const Json args{{"lease", lease}, {"video", video}, {"files", files}, {"warnings", warnings}};
  return scripts_.run("report_finishing", args)["verdict"];
}

}  // namespace backlot
