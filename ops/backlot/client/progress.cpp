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

winsize terminal_size() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size : winsize{.ws_row = 24, .ws_col = 80};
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

void ProgressDisplay::show(const Json& job) { show_all({{"", job}}); }

void ProgressDisplay::show_all(const std::vector<std::pair<std::string, Json>>& jobs) {
  // Lines that wrapped, or scrolled out of sight, could not be redrawn.
  const winsize size = terminal_size();
  std::string bars;
  for (int lines = 0; const auto& [label, job] : jobs) {
    if (on_terminal_) {
      if (++lines > std::max(1, size.ws_row - 1)) break;
      const int room = std::max(0, size.ws_col - 1 - static_cast<int>(label.size()));
      bars += fmt::format("{}{}{}", bars.empty() ? "" : "\n", label, progress_line(job, room));
    } else if (const std::string stage = describe_stage(job); std::exchange(stages_[label], stage) != stage) {
      fmt::print(stderr, "backlot: {}{:3}% {}\n", label, percent_of(job), stage);
    }
  }
  if (bars == drawn_) return;
  erase_bar();
  drawn_ = std::move(bars);
  std::fputs(drawn_.c_str(), stderr);
}

void ProgressDisplay::say(std::string_view message) {
  erase_bar();
  fmt::print(stderr, "backlot: {}\n", message);
}

void ProgressDisplay::erase_bar() {
  if (drawn_.empty()) return;
  std::string erasure = "\r\x1B[K";
  for (auto above = std::ranges::count(drawn_, '\n'); above > 0; --above) erasure += "\x1B[A\x1B[K";
  std::fputs(erasure.c_str(), stderr);
  drawn_.clear();
}

}  // namespace backlot::client
