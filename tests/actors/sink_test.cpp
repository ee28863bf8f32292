#include "actors/worker/sink.hpp"

#include <future>

#include "actors/runtime/supervisor.hpp"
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

/// Stores nothing, as soon as it has measured a sound.
class ListeningSink : public Sink {
public:
  ListeningSink(caf::actor_config& config, caf::actor owner, std::vector<float> sound)
      : Sink{config, {}, {}, std::move(owner)}, sound_{std::move(sound)} {}

private:
  caf::message_handler start() override {
    return {[this](const rank::Frames&) {
      measure_sound(sound_);
      upload([] { return SinkStored{}; });
    }};
  }

  std::vector<float> sound_;
};

TEST_CASE("a sink warns of sound that is silent, whatever each channel's offset, and gives its level") {
  const auto [peak, offset, level] = GENERATE(table<float, float, std::string>(
      {{0, 0, "-inf dB"}, {0.0009, 0, "-60.9 dB"}, {0.0001, 0.2, "-80.0 dB"}, {0.0011, 0, ""}}));
  std::vector<float> sound(2000);
  for (int i = 0; i < 2000; ++i) sound[i] = (i % 2 == 0 ? peak : -peak) + (i < 1000 ? offset : -offset);

  std::promise<std::vector<Warning>> told;
  Supervisor supervisor;
  // With no argument, CAF's spawn binds a reference to null, which UBSan reports.
  const auto listen = [](caf::event_based_actor* self, decltype(told)* promise) -> caf::behavior {
    return {[promise, self](const SinkStored& stored) {
      promise->set_value(stored.warnings);
      self->quit();
    }};
  };
  const caf::actor owner = supervisor.system().spawn(listen, &told);
  tell(supervisor.system().spawn<ListeningSink, caf::detached>(owner, sound), rank::Frames{});
  const std::vector<Warning> warnings = told.get_future().get();
  REQUIRE(warnings.size() == (level.empty() ? 0 : 1));
  for (const Warning& warning : warnings) {
    CHECK(warning.code == "silent_audio");
    CHECK_THAT(warning.message, ContainsSubstring(level));
  }
}

}  // namespace
}  // namespace backlot
