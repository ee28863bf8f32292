#pragma once

#include <deque>

#include "actors/worker/attempt.hpp"
#include "actors/worker/group_life.hpp"
#include "tests/simulation/world.hpp"

namespace backlot::test {

/// An object store that now and then refuses a write.
class MemoryStore : public ObjectStore {
public:
  explicit MemoryStore(World& world) : world_{world} {}

  StoredObject put(const std::string& key, std::string_view bytes) override;
  StoredObject put_content(const std::string& key, const Content& /*content*/) override { return put(key, ""); }
  std::unique_ptr<ObjectReader> open(const std::string& key, std::int64_t offset) override;
  void walk(const std::string& /*prefix*/, const std::function<void(ListedObject)>& /*visit*/) override {}
  void remove(const std::string& key) override { objects_.erase(key); }

  bool has(const std::string& key) const { return objects_.contains(key); }

private:
  World& world_;
  std::map<std::string, std::string> objects_;
};

/// A worker's process, with one real GroupLife and its real Attempts. It stands where their actors do, and plays the
/// ranks and the sinks. It can crash, or fall asleep for longer than a lease.
class WorkerHost {
public:
  WorkerHost(World& world, JobStore& store, MemoryStore& objects, std::string name, bool broken);

  std::map<std::string, std::set<std::string>> published;  ///< The fences that were told "done", by job.

  void act();
  bool idle() const { return attempts_.empty(); }

private:
  struct Render {
    std::string fence;
    ClipSpec spec;
    int step = 0;
    int pause_after_step = 0;
    bool stopping = false;
  };

  struct Ranks {
    int loads_at = 0;
    bool loaded = false;
    std::optional<Error> abort_reason;
    std::optional<Render> render;
  };

  struct RunningAttempt {
    attempt::Attempt value;
    bool sink_runs = true;
    bool sink_has_frames = false;
  };

  void boot();
  Clock::time_point now() const { return Clock::time_point{std::chrono::milliseconds{world_.tick * tick_ms}}; }

  void to_group(group::Event event);
  void to_attempt(const std::string& fence, attempt::Event event);
  /// A reply may take until the next tick, so that other things happen while a call is under way.
  void reply(std::function<void()> deliver);
  void deliver_all();

  void perform(const group::Effect& effect);
  void perform(const std::string& fence, const attempt::Effect& effect);
  void call(const group::Call& call);
  void call(const std::string& fence, const attempt::Call& call);
  void command_ranks(const rank::Command& command);

  void run_ranks();
  void run_render(Render& render);
  void fail_ranks(const Error& error);
  void run_sink(const std::string& fence, RunningAttempt& attempt);

  World& world_;
  JobStore& store_;
  MemoryStore& objects_;
  std::string name_;
  bool broken_;
  int wakes_at_ = 0;

  std::optional<group::GroupLife> group_;
  std::optional<Ranks> ranks_;
  std::string profile_;  ///< That the ranks were last started with.
  std::map<std::string, RunningAttempt> attempts_;
  std::deque<std::function<void()>> mail_;
  std::deque<std::function<void()>> late_mail_;
};

}  // namespace backlot::test
