#include "actors/control/custodian_actor.hpp"

#include "actors/runtime/log.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

class CustodianActor : public Actor {
public:
  CustodianActor(caf::actor_config& config, Pairing* pairing, std::atomic<Custody>* custody, Clock::duration interval)
      : Actor{config, "custodian"}, pairing_{*pairing}, custody_{*custody}, interval_{interval} {
    may_block_for(60s);  // For a store that does not answer.
  }

private:
  caf::message_handler start() override {
    watch();
    return {};
  }

  void watch() {
    try {
      note(pairing_.watch());
      outage_.note(std::nullopt);
    } catch (const Failure& failure) {
      if (custody_ == Custody::held) custody_ = Custody::unsettled;
      if (failure.error().code == errc::store_mismatch) {
        logging::error("{}", failure.what());
        return quit();
      }
      outage_.note(failure.error());
    }
    after(interval_, [this] { watch(); });
  }

  void note(Custody custody) {
    if (custody_.exchange(custody) == custody) return;
    if (custody == Custody::copy) {
      logging::warning(
          "another deployment uses this object store with a copy of the same Redis, so this one removes nothing from "
          "it; once the other has stopped for good, run `backlot adopt-store` with these settings");
    } else if (custody == Custody::lost) {
      logging::error(
          "the object store now belongs to another Redis, so nothing is removed from it; stop this deployment, or "
          "give it a --store of its own");
    }
  }

  Pairing& pairing_;
  std::atomic<Custody>& custody_;
  Clock::duration interval_;
  Outage outage_{"the object store's owner"};
};

}  // namespace

void start_custodian(Supervisor& supervisor, Pairing& pairing, std::atomic<Custody>& custody,
                     std::chrono::milliseconds lease) {
  const Clock::duration interval = std::min<Clock::duration>(1s, lease / 4);
  supervisor.adopt({.name = "custodian",
                    .actor = supervisor.system().spawn<CustodianActor, caf::detached>(&pairing, &custody, interval)});
}

}  // namespace backlot
