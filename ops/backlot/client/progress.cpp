#include "ops/backlot/client/progress.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "scheduler/base/json.hpp"

namespace backlot::client {
namespace {

std::optional<double> number(const Json& job, const char* name) {
  const auto found = job.find(name);
  return found != job.end() && found->is_number() ? std::optional{found->get<double>()} : std::nullopt;
}

int percent_of(const Json& job) {
  return static_cast<int>(std::clamp(number(job, "progress").value_or(0), 0.0, 100.0));
}

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool can_redraw() {
  const char* const terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && (!terminal || std::string_view{terminal} != "dumb");
}

}  // namespace

std::string describe_stage(const Json& job) {
  std::string text = job.value("stage", job.value("status", ""));
  if (const auto position = number(job, "queue_position"); position && text == "queued") {
    text += fmt::format(", position {}", *position);
  }
  if (const auto step = number(job, "step"), steps = number(job, "total_steps"); step && steps && text == "denoising") {
    text += fmt::format(", step {} of {}", *step, *steps);
  }
  if (const auto attempts = number(job, "attempts"); attempts > 1) text += fmt::format(" (attempt {})", *attempts);
  return text;
}

std::string progress_line(const Json& job, int columns) {
  std::string line = fmt::format("{:3}% {}", percent_of(job), describe_stage(job));
  if (const auto eta = number(job, "eta_seconds"); eta > 0) {
    const long seconds = std::lround(std::ceil(*eta));
    line += fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
  }
  constexpr int room_for_text = 55;
  if (const int width = std::min(30, columns - room_for_text); width >= 10) {
    const int filled = width * percent_of(job) / 100;
    line = fmt::format("[{}{}] {}", std::string(filled, '#'), std::string(width - filled, '.'), line);
  }
  return line.substr(0, columns);
}

ProgressDisplay::ProgressDisplay() : on_terminal_{can_redraw()} {}
ProgressDisplay::~ProgressDisplay() { erase_bar(); }

void ProgressDisplay::show(const Json& job) {
  // A line that filled the last column would wrap, and could then not be redrawn.
  std::string text = on_terminal_ ? progress_line(job, terminal_columns() - 1) : describe_stage(job);
  if (text == shown_) return;
  shown_ = std::move(text);
  if (on_terminal_) {
    fmt::print(stderr, "\r{}\x1B[K", shown_);
  } else {
    fmt::print(stderr, "backlot: {:3}% {}\n", percent_of(job), shown_);
  }
}

void ProgressDisplay::say(std::string_view message) {
  erase_bar();
  fmt::print(stderr, "backlot: {}\n", message);
}

void ProgressDisplay::erase_bar() {
  if (!on_terminal_ || shown_.empty()) return;
  std::fputs("\r\x1B[K", stderr);
  shown_.clear();
}

}  // namespace backlot::client
