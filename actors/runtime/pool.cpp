#include "actors/runtime/pool.hpp"

#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

#include <sys/resource.h>
#include <unistd.h>

#include "actors/runtime/turn_queue.hpp"
#include "scheduler/base/cores.hpp"

namespace backlot {
namespace {

ThreadShares shares_of(const PoolSettings& settings) {
  const int most = settings.threads;
  if (!settings.tenants) return {most};
  // Few cores must not leave a large pool's tenant with one thread, since those mostly wait for Redis.
  const int in_company = std::clamp(Cores::here().usable() / 2, std::max(1, most / 4), most);
  return {most, std::max(2, most / 2), settings.heavy ? in_company : most};
}

/// How long a thread rests after a task that gives way, for each second that it computed. That leaves a party a quarter
/// of the cores. A low priority alone is not enough: a thread that wakes may wait milliseconds for a busy core.
double rest_factor(const PoolSettings& settings, const ThreadShares& shares) {
  return settings.heavy ? std::max(0.0, 4.0 * shares.in_company / Cores::here().usable() - 1) : 0;
}

std::chrono::duration<double> thread_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

void run_and_rest(const Task& task, double factor) {
  constexpr std::chrono::duration<double> longest_rest{1};
  if (factor == 0) return task.run(false);
  const auto before = thread_time();
  task.run(false);
  std::this_thread::sleep_for(std::min(factor * (thread_time() - before), longest_rest));
}

class PoolThread : public Actor {
public:
  PoolThread(caf::actor_config& config, const char* role, Clock::duration patience, int niceness)
      : Actor{config, role}, niceness_{niceness} {
    may_block_for(2 * patience);
  }

private:
  caf::message_handler start() override {
    if (niceness_ > 0) ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, 0) + niceness_);
    return {[](const Task& task) { task.run(false); }};
  }

  const int niceness_;
};

/// A thread cannot take back a priority that it has given up, so some threads are kept for the tasks that give way.
struct Hand {
  caf::actor thread;
  bool gives_way = false;
};

/// Which threads are idle and which tasks wait. Senders and threads use it directly, since going through the pool's
/// mailbox would wake one more thread on the way to each task and back.
class TaskQueue : public std::enable_shared_from_this<TaskQueue> {
public:
  TaskQueue(const PoolSettings& settings, ThreadShares shares)
      : rest_factor_{rest_factor(settings, shares)},
        queue_{std::in_place, shares, settings.tenants ? settings.tenants : std::make_shared<Company>()} {}

  void add_task(Task task) {
    std::unique_lock lock{mutex_};
    const Party party = task.party;
    if (queue_) queue_->add(party, std::move(task), Clock::now());
    pair_off(lock);
  }

  /// `served` is whose task it has just run, if any.
  void add_thread(const Hand& hand, const Party* served = nullptr) {
    std::unique_lock lock{mutex_};
    if (!queue_) return;
    if (served) queue_->finish(*served);
    idle_.push_back(hand);
    pair_off(lock);
  }

  std::vector<TurnQueue<Task>::Overdue> take_added_by(Clock::time_point time) {
    std::unique_lock lock{mutex_};
    pair_off(lock);  // A party's company may have left.
    return queue_ ? queue_->take_added_by(time) : std::vector<TurnQueue<Task>::Overdue>{};
  }

  ActorDetails details(int threads) const {
    const std::lock_guard lock{mutex_};
    return {.detail = fmt::format("{} of {} threads at work", threads - std::ssize(idle_), threads),
            .waiting = queue_ ? queue_->waiting() : 0};
  }

  void disband() {
    std::optional<TurnQueue<Task>> dropped;  // After the lock, since a task may hold the last reference to anything.
    const std::lock_guard lock{mutex_};
    idle_.clear();
    dropped.swap(queue_);
  }

private:
  void pair_off(std::unique_lock<std::mutex>& lock) {
    while (!idle_.empty()) {
      std::optional<TurnQueue<Task>::Turn> turn = queue_->start(Clock::now());
      if (!turn) return;
      const auto suited = std::ranges::find(idle_.rbegin(), idle_.rend(), turn->gives_way, &Hand::gives_way);
      const auto chosen = suited == idle_.rend() ? idle_.end() - 1 : suited.base() - 1;
      const Hand hand = std::move(*chosen);
      idle_.erase(chosen);
      lock.unlock();
      tell(hand.thread, Task{[turn = std::move(*turn), hand, queue = shared_from_this()](bool) {
             run_and_rest(turn.item, turn.gives_way ? queue->rest_factor_ : 0);
             queue->add_thread(hand, &turn.party);
           }});
      lock.lock();
    }
  }

  const double rest_factor_;
  mutable std::mutex mutex_;
  std::vector<Hand> idle_;
  std::optional<TurnQueue<Task>> queue_;  ///< Until the pool is disbanded.
};

class Pool : public Actor {
public:
  Pool(caf::actor_config& config, const char* role, const PoolSettings& settings)
      : Actor{config, role}, settings_{settings} {}

private:
  caf::message_handler start() override {
    const int giving_way = settings_.heavy ? std::min(shares_.in_company, shares_.spare) : 0;
    for (int i = 0; i < shares_.threads(); ++i) {
      const bool gives_way = i < giving_way;
      const int niceness = (gives_way ? 14 : 0) + (settings_.in_background ? 5 : 0);
      queue_->add_thread(
          {spawn<PoolThread, caf::detached + caf::linked>(name(), settings_.patience, niceness), gives_way});
    }
    every(std::min<Clock::duration>(settings_.patience / 8, std::chrono::seconds{1}), [this] {
      for (const auto& [task, crowded_out] : queue_->take_added_by(Clock::now() - settings_.patience)) {
        if (crowded_out && task.turn_away) {
          task.turn_away();
        } else {
          task.run(true);
        }
      }
    });
    return {};
  }

  bool intercept(caf::mailbox_element& message) override {
    if (!message.content().match_elements<Task>()) return false;
    queue_->add_task(std::move(message.content().get_mutable_as<Task>(0)));
    return true;
  }

  ActorDetails details() const override { return queue_->details(shares_.threads()); }
  void on_exit() override { queue_->disband(); }

  const PoolSettings settings_;
  const ThreadShares shares_ = shares_of(settings_);
  const std::shared_ptr<TaskQueue> queue_ = std::make_shared<TaskQueue>(settings_, shares_);
};

}  // namespace

caf::actor spawn_pool(caf::actor_system& system, const char* role, const PoolSettings& settings) {
  return system.spawn<Pool>(role, settings);
}

}  // namespace backlot
