#include "api/refresher.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// A later release's scheduler may speak another language.
Forecast parse_forecast(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& problem) {
    throw Failure{Blame::dependency, errc::newer_record, problem.what()};
  }
}

class RefresherActor : public Actor {
public:
  RefresherActor(caf::actor_config& config, ApiContext* api, caf::actor pool)
      : Actor{config, "refresher"}, api_{*api}, pool_{std::move(pool)} {}

private:
  caf::message_handler start() override {
    refresh();
    every(std::chrono::seconds{1}, [this] { refresh(); });
    return {[this](const Hint& hint) {
      if (hint.topic == "keys") return refresh_keys();
      if (hint.topic == "census") return api_.actor_statuses.hear(hint.subject);
      forecasts_.attempt([&] { api_.fleet.update(parse_forecast(hint.subject)); });
    }};
  }

  void on_exit() override { pool_ = nullptr; }

  /// The next refresh makes up for one that fails.
  void refresh_keys() {
    offload(
        pool_,
        [&api = api_] {
          api.gate.refresh();
          return true;
        },
        [](const Outcome<bool>&) {});
  }

  void refresh() {
    offload(
        pool_,
        [&api = api_] {
          api.gate.refresh();
          return api.store.overview();
        },
        [this](const Outcome<Overview>& overview) {
          if (!overview.error) api_.fleet.update(overview.value);
        });
  }

  ApiContext& api_;
  caf::actor pool_;
  Outage forecasts_{"forecast"};
};

}  // namespace

void start_refresher(Supervisor& supervisor, ApiContext& api, const caf::actor& pool) {
  supervisor.adopt({.name = "refresher",
                    .actor = supervisor.system().spawn<RefresherActor>(&api, pool),
                    .topics = {"keys", "forecast", "census"}});
}

}  // namespace backlot
