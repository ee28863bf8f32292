#include "actors/runtime/status_reporter.hpp"

#include "actors/runtime/cadence.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// Has a thread of its own, so that it goes on while the actors that share threads are stuck.
class ReporterActor : public Actor {
public:
  ReporterActor(caf::actor_config& config, JobStore* store, ProcessIdentity process)
      : Actor{config, "reporter"}, store_{*store}, process_{std::move(process)} {}

private:
  caf::message_handler start() override {
    every(cadence::census(store_.lease()),
          [this] { publish(to_text(process_status(process_, actor_patience(store_.lease())))); });
    return {};
  }

  void on_exit() override {
    if (heard_) publish("");
  }

  void publish(const std::string& status) {
    try {
      store_.scripts().call({"PUBLISH", hint_channel(store_.url()), "census " + process_.id + " " + status});
      heard_ = true;
    } catch (const Failure&) {
      heard_ = false;  // Those who need Redis report the outage.
    }
  }

  JobStore& store_;
  ProcessIdentity process_;
  bool heard_ = false;
};

}  // namespace

void start_reporter(Supervisor& supervisor, JobStore& store, const ProcessIdentity& process) {
  supervisor.adopt(
      {.name = "reporter", .actor = supervisor.system().spawn<ReporterActor, caf::detached>(&store, process)});
}

}  // namespace backlot
