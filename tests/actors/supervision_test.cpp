#include <future>
#include <thread>

#include "actors/runtime/actor_registry.hpp"
#include "actors/runtime/supervisor.hpp"
#include "ops/backlot/service/service.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "workers/group/process.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;

TEST_CASE("when any actor dies, for whatever reason, the process is told to exit") {
  const test::TempDir folder;
  const bool by_exception = GENERATE(false, true);
  for (std::size_t victim = 0, children = 1; victim < children; ++victim) {
    Service service{{.data_dir = folder.path(),
                     .port = 0,
                     .rank_program = program_folder() / "../bin/backlot-rank",
                     .engine = {.backend = "null"}}};
    children = service.supervisor().children().size();
    const Child& child = service.supervisor().children()[victim];
    REQUIRE(service.tend());

    if (by_exception) {
      tell(child.actor, Continuation{[] { throw std::runtime_error{"planted"}; }});
    } else {
      caf::anon_send_exit(child.actor, caf::exit_reason::kill);
    }

    for (int waited = 0; waited < 3000 && service.tend(); ++waited) std::this_thread::sleep_for(10ms);
    CHECK(!service.tend());
    CHECK(service.supervisor().casualty() == child.name);
  }
}

class Plain : public Actor {
public:
  Plain(caf::actor_config& config, const char* role) : Actor{config, role} {}

private:
  caf::message_handler start() override {
    if (name() != std::string{"parent"}) return {};
    set_subject({.job = "video_1"});
    child_ = system().spawn<Plain>("child");
    return {};
  }

  caf::actor child_;
};

ActorReport await_actor(const std::string& role, ActorState state) {
  for (int waited = 0; waited < 3000; ++waited, std::this_thread::sleep_for(10ms)) {
    for (const ActorReport& actor : process_status({}, 100ms).actors) {
      if (actor.role == role && actor.state == state) return actor;
    }
  }
  throw std::runtime_error{"the process status never had that " + role};
}

TEST_CASE("any actor is in the process status under its spawner, and is stuck while it does not answer") {
  Supervisor supervisor;
  const caf::actor parent = supervisor.adopt({"parent", supervisor.system().spawn<Plain, caf::detached>("parent")});
  const ActorReport child = await_actor("child", ActorState::idle);
  CHECK(child.parent == parent.id());
  CHECK(child.job == "video_1");

  std::promise<void> release;
  std::promise<void> blocked;
  tell(parent, Continuation{[&blocked, released = release.get_future().share()] {
         blocked.set_value();
         released.wait();
       }});
  blocked.get_future().wait();
  for (int i = 0; i < 3; ++i) tell(parent, Continuation{[] {}});
  const ActorReport stuck = await_actor("parent", ActorState::stuck);
  CHECK(stuck.backlog == 3);
  CHECK(stuck.messages == 1);

  release.set_value();
  CHECK(await_actor("parent", ActorState::idle).messages == 4);
}

}  // namespace
}  // namespace backlot
