#include "workers/rank/rank_loop.hpp"

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <numeric>
#include <thread>

#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include "workers/rank/backends.hpp"
#include "workers/rank/memory_gauge.hpp"
#include "workers/rank/preview_pace.hpp"

namespace backlot {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds alive_interval{250};

std::string build_identity() {
  struct stat file {};
  ::stat("/proc/self/exe", &file);
  return fmt::format("{}-{}-{}", file.st_ino, file.st_size, file.st_mtime);
}

/// The model's thread renders. A second one keeps listening, so that the rank still stops, answers and exits when the
/// first is deep in a kernel or stuck in a collective.
class RankLoop : public RenderListener {
public:
  explicit RankLoop(const rank::Channel& channel) : channel_{channel} {}

  void listen() {
    for (Clock::time_point next_sign;;) {
      if (Clock::now() >= next_sign) {
        channel_.send(rank::Alive{memory_.read()});
        next_sign = Clock::now() + alive_interval;
      }
      pollfd watch{.fd = channel_.fd(), .events = POLLIN};
      if (::poll(&watch, 1, alive_interval.count()) <= 0) continue;
      std::optional<rank::Command> command = channel_.receive_command();
      if (!command) std::_Exit(EXIT_SUCCESS);

      const std::lock_guard lock{mutex_};
      if (const auto* turn = std::get_if<rank::Turn>(&*command)) next_task_ = *turn;
      if (const auto* render = std::get_if<rank::Render>(&*command)) {
        next_task_ = *render;
        stop_ = false;
        watched_ = render->watched;
        chunks_in_flight_.clear();
      }
      if (const auto* watch = std::get_if<rank::Watch>(&*command)) watched_ = watch->watched;
      if (std::holds_alternative<rank::Stop>(*command)) stop_ = true;
      if (std::holds_alternative<rank::ChunkEncoded>(*command) && !chunks_in_flight_.empty()) {
        chunks_in_flight_.pop_front();
      }
      changed_.notify_one();
    }
  }

  void work(const rank::Load& load) {
    const BackendKind kind = backend_for(load.options);
    const auto backend = kind.load(load.options, load.placement);
    const auto announce = [&](const EngineOptions& options) {
      Capabilities model = backend->capabilities();
      family_named(options.family).account_for(options.parameters, model);
      RankSetup setup = kind.describe(options, load.placement);
      setup.facts.merge(backend->measured());
      channel_.send(rank::Loaded{model, backend->device(), build_identity(), setup});
      return model.parameters;
    };
    for (Parameters defaults = announce(load.options);;) {
      memory_.sample_gpu();
      Task task = await_task();
      if (const auto* turn = std::get_if<rank::Turn>(&task)) {
        backend->turn_to(turn->options);
        defaults = announce(turn->options);
      } else {
        auto& render = std::get<rank::Render>(task);
        render.spec.parameters = render.spec.parameters.over(defaults);
        channel_.send(carry_out(render, *backend));
      }
    }
  }

private:
  using Task = std::variant<rank::Render, rank::Turn>;

  Task await_task() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return next_task_.has_value(); });
    return *std::exchange(next_task_, std::nullopt);
  }

  rank::RenderEnded carry_out(const rank::Render& render, GenerationBackend& backend) {
    resume_point_interval_ = std::chrono::duration<double>{render.resume_point_seconds};
    last_resume_point_ = Clock::now();
    tail_wanted_ = render.tail_wanted;
    pause_after_step_ = render.pause_after_step;
    preview_pace_ = {};
    try {
      const RenderOutcome outcome =
          backend.render(render.spec, render.inputs.as<std::uint8_t>(), render.resume.bytes(), *this);
      return {.stopped = outcome == RenderOutcome::stopped || should_stop()};
    } catch (const Failure& failure) {
      const Error& error = failure.error();
      if (error.blame != Blame::request && error.code != errc::non_finite_output) throw;
      return {.error = error};
    }
  }

  bool should_stop() override {
    const std::lock_guard lock{mutex_};
    return stop_;
  }

  void step_finished(int step) override {
    channel_.send(rank::StepFinished{step});
    memory_.sample_gpu();
  }

  int pause_after_step() override { return pause_after_step_; }

  bool wants_preview() override {
    const std::lock_guard lock{mutex_};
    return watched_ && preview_pace_.begin(Clock::now());
  }

  void preview(int step, Size size, std::span<const std::uint8_t> pixels) override {
    channel_.send(rank::Preview{step, size, Blob::copy_of(std::as_bytes(pixels))});
    preview_pace_.end(Clock::now());
  }

  bool wants_resume_point() override { return Clock::now() - last_resume_point_ >= resume_point_interval_; }

  void resume_point(int step, std::span<const std::byte> state) override {
    last_resume_point_ = Clock::now();
    channel_.send(rank::ResumePointMade{step, Blob::copy_of(state)});
  }

  void audio(std::span<const float> samples) override {
    channel_.send(rank::Audio{Blob::copy_of(std::as_bytes(samples))});
  }

  std::size_t bytes_in_flight() const { return std::reduce(chunks_in_flight_.begin(), chunks_in_flight_.end()); }

  void frames(std::span<const std::uint8_t> pixels) override {
    {
      std::unique_lock lock{mutex_};
      changed_.wait(lock, [&] { return stop_ || bytes_in_flight() < rank::frame_bytes_in_flight; });
      if (stop_) return;
      chunks_in_flight_.push_back(pixels.size());
    }
    channel_.send(rank::Frames{chunks_.copy_of(std::as_bytes(pixels))});
  }

  bool wants_tail() override { return tail_wanted_; }

  void tail(InputBytes bytes) override { channel_.send(rank::Tail{Blob::copy_of(std::as_bytes(bytes))}); }

  const rank::Channel& channel_;
  MemoryGauge memory_;
  BlobSeries chunks_;
  bool tail_wanted_ = false;
  int pause_after_step_ = 0;
  PreviewPace preview_pace_;
  std::chrono::duration<double> resume_point_interval_{};
  Clock::time_point last_resume_point_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Task> next_task_;
  bool stop_ = false;
  bool watched_ = false;
  std::deque<std::size_t> chunks_in_flight_;  ///< Their sizes, oldest first.
};

/// Destructors do not run: after a CUDA fault they can hang.
template <class Action>
[[noreturn]] void until_fault(const rank::Channel& channel, Action action) {
  try {
    action();
  } catch (...) {
    Error error = current_error();
    error.blame = Blame::group;
    channel.send(rank::Fault{std::move(error)});
  }
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

void serve_supervisor(const rank::Channel& channel) {
  RankLoop loop{channel};
  until_fault(channel, [&] {
    const auto load = std::get<rank::Load>(channel.receive_command().value());
    if (load.version != rank::protocol_version) {
      throw Failure{Blame::group, errc::rank_protocol,
                    "backlot-rank is of another release than backlot; restart the worker"};
    }
    std::thread{[&] { until_fault(channel, [&] { loop.listen(); }); }}.detach();
    loop.work(load);
  });
}

}  // namespace backlot
