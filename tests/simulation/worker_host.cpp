#include "tests/simulation/worker_host.hpp"

#include <utility>

#include "scheduler/base/crypto.hpp"

namespace backlot::test {
namespace {

constexpr int load_ticks = 2;

const Error no_reply{Blame::dependency, errc::redis_no_reply, "no reply"};

class MemoryReader : public ObjectReader {
public:
  explicit MemoryReader(std::string bytes) : bytes_{std::move(bytes)} {}

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = bytes_.copy(buffer.data(), buffer.size());
    bytes_.erase(0, count);
    return count;
  }

private:
  std::string bytes_;
};

/// What a call gives, or the error that it throws.
template <class Value>
struct Attempted {
  Value value{};
  std::optional<Error> error;
};

template <class Call>
auto over_the_network(World& world, const Call& call) {
  using Result = Attempted<decltype(call())>;
  const auto caught = [call]() -> Result {
    try {
      return {call()};
    } catch (const Failure& failure) {
      return {.error = failure.error()};
    }
  };
  return world.call(caught).value_or(Result{.error = no_reply});
}

}  // namespace

StoredObject MemoryStore::put(const std::string& key, std::string_view bytes) {
  if (world_.fault("object store refused", 10)) throw Failure{Blame::dependency, errc::store_unavailable, "refused"};
  const std::string& kept = objects_[key] = bytes.substr(0, 64);  // A probe is large, and nobody looks into it.
  return {key, std::ssize(kept), sha256_hex(kept)};
}

std::unique_ptr<ObjectReader> MemoryStore::open(const std::string& key, std::int64_t offset) {
  if (!has(key)) throw Failure{Blame::dependency, errc::object_missing, key};
  return std::make_unique<MemoryReader>(objects_.at(key).substr(offset));
}

WorkerHost::WorkerHost(World& world, JobStore& store, MemoryStore& objects, std::string name, bool broken)
    : world_{world}, store_{store}, objects_{objects}, name_{std::move(name)}, broken_{broken} {
  boot();
}

void WorkerHost::boot() {
  name_ += "'";
  ranks_.reset();
  attempts_.clear();
  mail_.clear();
  late_mail_.clear();
  profile_ = world_.profiles.front();
  std::vector<ProfileLaunch> launches;
  Features features = first_release_features();
  features.insert(version_2_feature);
  launches.reserve(world_.profiles.size());
  for (const std::string& profile : world_.profiles) {
    launches.push_back({.profile = profile, .ranks = {.engine = {.model = profile}}, .features = features});
  }
  group_.emplace(GroupReport{.id = name_, .setup = {{"version", "simulated"}}},
                 LoadableProfiles{launches, 0, simulated_lease}, WorkerSettings{.lease = simulated_lease}, now(), 0);
  to_group(group::Start{});
}

void WorkerHost::act() {
  if (world_.fault("worker crashed", 15)) boot();
  if (world_.fault("worker paused", 25)) wakes_at_ = world_.tick + world_.below(3 * lease_ticks);
  if (world_.tick < wakes_at_) return;

  std::ranges::move(std::exchange(late_mail_, {}), std::back_inserter(mail_));
  deliver_all();
  for (auto& [fence, attempt] : attempts_) run_sink(fence, attempt);
  run_ranks();
  for (const auto& [fence, attempt] : attempts_) to_attempt(fence, Tick{});
  to_group(Tick{});
  deliver_all();
}

// Messages

void WorkerHost::to_group(group::Event event) {
  mail_.emplace_back([this, event = std::move(event)] {
    for (const group::Effect& effect : group_->on(event, now())) perform(effect);
  });
}

void WorkerHost::to_attempt(const std::string& fence, attempt::Event event) {
  mail_.emplace_back([this, fence, event = std::move(event)] {
    const auto found = attempts_.find(fence);
    if (found == attempts_.end()) return;
    for (const attempt::Effect& effect : found->second.value.on(event, now())) perform(fence, effect);
  });
}

void WorkerHost::reply(std::function<void()> deliver) {
  (world_.fault("reply slow", 100) ? late_mail_ : mail_).push_back(std::move(deliver));
}

void WorkerHost::deliver_all() {
  while (!mail_.empty()) {
    const std::function<void()> deliver = std::move(mail_.front());
    mail_.pop_front();
    deliver();
  }
}

// Effects

void WorkerHost::perform(const group::Effect& effect) {
  if (const auto* wanted = std::get_if<group::Call>(&effect)) call(*wanted);
  if (const auto* command = std::get_if<rank::Command>(&effect)) command_ranks(*command);
  if (const auto* start = std::get_if<group::StartRanks>(&effect)) {
    world_.require(!ranks_, name_ + ": new ranks were started beside the old");
    world_.result.counts["reloaded"] +=
        std::exchange(profile_, start->options.engine.model) != start->options.engine.model;
    ranks_ = Ranks{.loads_at = world_.tick + load_ticks};
  }
  if (const auto* abort = std::get_if<group::AbortRanks>(&effect); abort && ranks_)
    ranks_->abort_reason = abort->reason;
  if (const auto* start = std::get_if<group::StartAttempt>(&effect)) {
    const JobStatus& job = start->job.status;
    world_.require(job.profile == profile_, job.id + ": it was begun on another profile");
    world_.require(!attempts_.contains(job.fence), job.id + ": two attempts ran under one fence");
    attempts_.emplace(job.fence, RunningAttempt{{start->job, {.lease = simulated_lease}, start->leased_at}});
    to_attempt(job.fence, attempt::Start{});
  }
  if (const auto* release = std::get_if<group::ReleaseAttempt>(&effect)) to_attempt(release->fence, release->message);
}

void WorkerHost::perform(const std::string& fence, const attempt::Effect& effect) {
  if (const auto* wanted = std::get_if<attempt::Call>(&effect)) call(fence, *wanted);
  if (const auto* message = std::get_if<ToRanks>(&effect)) to_group(*message);
  if (std::holds_alternative<StoreTrouble>(effect)) to_group(StoreTrouble{});
  if (std::holds_alternative<attempt::DismissSink>(effect) && std::exchange(attempts_.at(fence).sink_runs, false)) {
    to_attempt(fence, attempt::SinkGone{});
  }
  if (std::holds_alternative<Quit>(effect)) {
    attempts_.erase(fence);
    to_group(group::AttemptEnded{fence});
  }
}

void WorkerHost::call(const group::Call& call) {
  const auto answer = over_the_network(
      world_, [call, &store = store_, &objects = objects_] { return group::carry_out(call, store, objects); });
  reply([this, call, answer] { to_group(group::Answered{call, answer.value, answer.error}); });
}

void WorkerHost::call(const std::string& fence, const attempt::Call& call) {
  const Lease lease = attempts_.at(fence).value.job().status.lease();
  const auto carry_out = [call, lease, &store = store_, &objects = objects_] {
    return attempt::carry_out(call, lease, store, objects);
  };
  // A removal logs what it removes, which would be most of the output.
  if (const auto* withdraw = std::get_if<attempt::Withdraw>(&call)) {
    for (const std::string& key : withdraw->keys) objects_.remove(key);
    return to_attempt(fence, attempt::Answered{call});
  }
  auto answer = over_the_network(world_, carry_out);
  answer.value.error = answer.error;
  if (std::holds_alternative<attempt::Publish>(call) && !answer.error) {
    if (answer.value.verdict == Verdict::done) published[lease.job].insert(fence);
    world_.result.counts["zombie refused"] += answer.value.verdict == Verdict::stale ? 1 : 0;
  }
  reply([this, fence, call, answer] { to_attempt(fence, attempt::Answered{call, answer.value}); });
}

// The ranks and the sinks

void WorkerHost::command_ranks(const rank::Command& command) {
  if (!ranks_) return;  // They have just died, and the group has yet to hear of it.
  if (const auto* render = std::get_if<rank::Render>(&command)) {
    world_.require(ranks_->loaded && !ranks_->render, name_ + ": its ranks were given a clip that they cannot take");
    const int step = render->resume ? std::stoi(std::string{render->resume.text()}) : 0;
    world_.result.counts["resumed"] += step > 0 ? 1 : 0;
    ranks_->render = Render{group_->holding(), render->spec, step, render->pause_after_step};
  }
  if (std::holds_alternative<rank::Stop>(command) && ranks_->render) ranks_->render->stopping = true;
}

void WorkerHost::run_ranks() {
  if (!ranks_) return;
  if (ranks_->abort_reason) return fail_ranks(*ranks_->abort_reason);
  if (world_.tick >= ranks_->loads_at && !std::exchange(ranks_->loaded, true)) {
    to_group(GroupLoaded{.capabilities = {.fingerprint = "model", .max_rows = 1000}, .ranks = {{}}});
  }
  if (ranks_->render) run_render(*ranks_->render);
}

/// One step, or all of the decoding.
void WorkerHost::run_render(Render& render) {
  if (broken_ || render.spec.prompt == "poison" || world_.fault("rank died", 30)) {
    return fail_ranks({Blame::group, errc::rank_died, "a rank died"});
  }
  const bool ends = render.stopping || render.step == render.spec.steps;
  if (!ends) {
    to_group(group::RanksAdvanced{++render.step});
    to_attempt(render.fence, rank::StepFinished{render.step});
    const bool pauses = render.step == render.pause_after_step;
    if (pauses) to_attempt(render.fence, rank::Preview{render.step, {2, 2}, Blob::copy_of(std::string(12, 'x'))});
    render.stopping = pauses;
    if (render.step % 2 == 0 || pauses)
      to_attempt(render.fence, rank::ResumePointMade{render.step, Blob::copy_of(std::to_string(render.step))});
    return;
  }
  if (const auto attempt = attempts_.find(render.fence); !render.stopping && attempt != attempts_.end()) {
    to_attempt(render.fence, attempt::FramesDecoded{render.spec.frames});
    attempt->second.sink_has_frames = true;
  }
  to_group(rank::RenderEnded{.stopped = render.stopping});
  ranks_->render.reset();
}

void WorkerHost::fail_ranks(const Error& error) {
  to_group(GroupFailed{error});
  to_group(GroupGone{});
  ranks_.reset();
}

void WorkerHost::run_sink(const std::string& fence, RunningAttempt& attempt) {
  if (!attempt.sink_has_frames || !std::exchange(attempt.sink_runs, false)) return;
  to_attempt(fence, rank::ChunkEncoded{});
  try {
    const Job& job = attempt.value.job();
    SinkStored stored{objects_.put(attempt_key(job.status.lease(), "video.mp4"), "video")};
    if (job.request.is_shot()) stored.tail = objects_.put(attempt_key(job.status.lease(), "last.rgb"), fence);
    to_attempt(fence, stored);
  } catch (const Failure& failure) {
    to_attempt(fence, SinkFailed{failure.error()});
  }
  to_attempt(fence, attempt::SinkGone{});
}

}  // namespace backlot::test
