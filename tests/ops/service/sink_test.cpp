#include "actors/sink.hpp"

#include <future>

#include "actors/supervisor.hpp"
#include "tests/support/catch.hpp"

namespace backlot {
namespace {

/// Counts its chunks, and stays in the first until it is let go.
struct Tally {
  std::promise<void> begun;
  std::promise<void> let_go;
  std::promise<int> chunks_at_exit;
};

class CountingSink : public Sink {
public:
  CountingSink(caf::actor_config& config, Tally* tally) : Sink{config, {}, {}, {}}, tally_{*tally} {}

private:
  caf::message_handler start() override {
    return {[this](const rank::Frames&) { guarded([this] { count(); }); }};
  }

  void count() {
    if (++chunks_ > 1) return;
    tally_.begun.set_value();
    tally_.let_go.get_future().wait();
  }

  void on_exit() override { tally_.chunks_at_exit.set_value(chunks_); }

  Tally& tally_;
  int chunks_ = 0;
};

TEST_CASE("a sink that is told to exit does not encode the chunks that still wait") {
  Tally tally;
  Supervisor supervisor;
  const caf::actor sink = supervisor.system().spawn<CountingSink, caf::detached>(&tally);
  for (int chunk = 0; chunk < 5; ++chunk) tell(sink, rank::Frames{});
  tally.begun.get_future().wait();
  caf::anon_send_exit(sink, caf::exit_reason::user_shutdown);
  tally.let_go.set_value();
  CHECK(tally.chunks_at_exit.get_future().get() == 1);
}

}  // namespace
}  // namespace backlot
