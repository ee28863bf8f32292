#include "actors/workflow/finisher_actor.hpp"

#include <thread>

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

namespace backlot {
namespace {

using namespace std::chrono_literals;

/// Keeps the lease and waits for Redis on its own thread, while another makes the files.
class FinisherActor : public Actor {
public:
  FinisherActor(caf::actor_config& config, JobStore* store, ObjectStore* objects, EncoderSettings settings,
                bool slow_too, std::string host)
      : Actor{config, "finisher"},
        store_{*store},
        objects_{*objects},
        finishing_{store->scripts()},
        settings_{std::move(settings)},
        slow_too_{slow_too},
        host_{std::move(host)} {}

private:
  caf::message_handler start() override {
    every(std::min<Clock::duration>(500ms, store_.lease() / 4), [this] { go_on(); });
    return {[this](const Hint&) {
              if (!job_) go_on();
            },
            [this](const Drain&) {
              draining_ = true;
              maker_.request_stop();
              if (!job_) quit();
            }};
  }

  void on_exit() override { maker_ = {}; }

  ActorDetails details() const override {
    if (!job_) return {};
    return {.detail = fmt::format("{}, frame {} of {}", job_->status.id, frames_.load(), job_->request.frames())};
  }

  void go_on() {
    outage_.attempt([this] {
      if (outcome_) record();
      if (job_ && finishing_.renew(job_->status.lease(), frames_) != Verdict::done) maker_.request_stop();
      if (!job_ && !draining_) claim();
    });
    if (draining_ && !job_) quit();
  }

  void claim() {
    job_ = finishing_.claim(slow_too_, host_);
    if (!job_) return;
    frames_ = 0;
    maker_ = std::jthread{[this, self = handle(), job = *job_](const std::stop_token& stop) {
      tell(self, Continuation{[this, outcome = make(job, stop)] {
             maker_ = {};
             outcome_ = outcome;
             go_on();
           }});
    }};
  }

  /// On the other thread.
  Outcome<Finished> make(const Job& job, const std::stop_token& stop) {
    constexpr int niceness = 5;  // The encoders' threads inherit it, and so yield to requests and heartbeats.
    ::setpriority(PRIO_PROCESS, ::gettid(), ::getpriority(PRIO_PROCESS, 0) + niceness);
    const logging::About about{logging::Subject{.job = job.status.id, .request_id = job.status.request_id}};
    try {
      return {make_files(store_, objects_, settings_, job, [&](int frames) {
        frames_ = frames;
        if (stop.stop_requested()) throw Failure{Blame::dependency, errc::worker_stopped, "its finisher was stopped"};
      })};
    } catch (...) {
      return {.error = current_error()};
    }
  }

  /// It is tried again until Redis answers.
  void record() {
    const Lease lease = job_->status.lease();
    if (const std::optional<Error>& error = outcome_->error) {
      finishing_.release(lease, *error, error->code == errc::worker_stopped ? 0ms : store_.lease() / 2);
      logging::warning("{}: its files were not made: {}", lease.job, error->message);
    } else if (finishing_.publish(lease, outcome_->value) == Verdict::done) {
      logging::info("{}: completed", lease.job);
    } else {
      withdraw_files(objects_, outcome_->value);
    }
    outcome_.reset();
    job_.reset();
  }

  JobStore& store_;
  ObjectStore& objects_;
  FinishingStore finishing_;
  const EncoderSettings settings_;
  const bool slow_too_;
  const std::string host_;
  bool draining_ = false;
  std::optional<Job> job_;
  std::optional<Outcome<Finished>> outcome_;
  std::atomic<int> frames_ = 0;
  Outage outage_{"finisher"};
  std::jthread maker_;
};

}  // namespace

void start_finishers(Supervisor& supervisor, JobStore& store, ObjectStore& objects, const EncoderSettings& settings,
                     const std::string& host) {
  for (const bool slow_too : {false, true}) {
    supervisor.adopt(
        {.name = slow_too ? "finisher of formats" : "finisher",
         .actor = supervisor.system().spawn<FinisherActor, caf::detached>(&store, &objects, settings, slow_too, host),
         .topics = {"finishing"},
         .drains = true});
  }
}

}  // namespace backlot
