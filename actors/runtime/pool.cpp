#include "actors/runtime/pool.hpp"

#include <deque>
#include <mutex>
#include <vector>

namespace backlot {
namespace {

class PoolThread : public Actor {
public:
  PoolThread(caf::actor_config& config, const char* role, Clock::duration patience) : Actor{config, role} {
    may_block_for(2 * patience);
  }

private:
  caf::message_handler start() override {
    return {[](const Task& task) { task.run(false); }};
  }
};

/// Which threads are idle and which tasks wait. Senders and threads use it directly, since going through the pool's
/// mailbox would wake one more thread on the way to each task and back.
class TaskQueue : public std::enable_shared_from_this<TaskQueue> {
public:
  void add_task(Task task, Clock::time_point deadline) {
    std::unique_lock lock{mutex_};
    if (!disbanded_) waiting_.push_back({std::move(task), deadline});
    pair_off(std::move(lock));
  }

  void add_thread(const caf::actor& thread) {
    std::unique_lock lock{mutex_};
    if (!disbanded_) idle_.push_back(thread);
    pair_off(std::move(lock));
  }

  std::optional<Task> take_overdue() {
    const std::lock_guard lock{mutex_};
    if (waiting_.empty() || Clock::now() < waiting_.front().deadline) return std::nullopt;
    return take_first();
  }

  ActorDetails details(int threads) const {
    const std::lock_guard lock{mutex_};
    return {.detail = fmt::format("{} of {} threads at work", threads - std::ssize(idle_), threads),
            .waiting = static_cast<int>(waiting_.size())};
  }

  void disband() {
    std::deque<Waiting> dropped;  // After the lock, since a task may hold the last reference to anything.
    const std::lock_guard lock{mutex_};
    disbanded_ = true;
    idle_.clear();
    dropped.swap(waiting_);
  }

private:
  struct Waiting {
    Task task;
    Clock::time_point deadline;
  };

  Task take_first() {
    Task task = std::move(waiting_.front().task);
    waiting_.pop_front();
    return task;
  }

  void pair_off(std::unique_lock<std::mutex> lock) {
    if (idle_.empty() || waiting_.empty()) return;
    const caf::actor thread = std::move(idle_.back());
    idle_.pop_back();
    Task task = take_first();
    lock.unlock();
    tell(thread, Task{[task = std::move(task), thread, queue = shared_from_this()](bool) {
           task.run(false);
           queue->add_thread(thread);
         }});
  }

  mutable std::mutex mutex_;
  std::vector<caf::actor> idle_;
  std::deque<Waiting> waiting_;
  bool disbanded_ = false;
};

class Pool : public Actor {
public:
  Pool(caf::actor_config& config, const char* role, int threads, Clock::duration patience)
      : Actor{config, role}, threads_{threads}, patience_{patience} {}

private:
  caf::message_handler start() override {
    for (int i = 0; i < threads_; ++i)
      queue_->add_thread(spawn<PoolThread, caf::detached + caf::linked>(name(), patience_));
    every(patience_ / 8, [this] {
      while (const std::optional<Task> task = queue_->take_overdue()) task->run(true);
    });
    return {};
  }

  bool intercept(caf::mailbox_element& message) override {
    if (!message.content().match_elements<Task>()) return false;
    queue_->add_task(std::move(message.content().get_mutable_as<Task>(0)), Clock::now() + patience_);
    return true;
  }

  ActorDetails details() const override { return queue_->details(threads_); }
  void on_exit() override { queue_->disband(); }

  const int threads_;
  const Clock::duration patience_;
  const std::shared_ptr<TaskQueue> queue_ = std::make_shared<TaskQueue>();
};

}  // namespace

caf::actor spawn_pool(caf::actor_system& system, const char* role, int threads, Clock::duration patience) {
  return system.spawn<Pool>(role, threads, patience);
}

}  // namespace backlot
