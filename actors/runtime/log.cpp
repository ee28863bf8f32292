#include "actors/runtime/log.hpp"

#include <atomic>
#include <utility>

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "scheduler/base/printable.hpp"

namespace backlot::logging {
namespace {

thread_local Subject thread_subject;
std::atomic<bool> as_json = false;

std::string with_subject(const std::string& message, const Subject& subject) {
  std::string line = as_json ? "\"message\":" + in_quotes(message) : printable(message);
  const auto add = [&](const char* name, const std::string& value) {
    if (value.empty()) return;
    line += as_json ? fmt::format(",\"{}\":{}", name, in_quotes(value)) : fmt::format(" {}={}", name, printable(value));
  };
  add("job", subject.job);
  if (subject.attempt > 0) line += (as_json ? ",\"attempt\":" : " attempt=") + std::to_string(subject.attempt);
  add("group", subject.group);
  add("request_id", subject.request_id);
  return line;
}

}  // namespace

About::About(Subject subject) : outer_{std::exchange(thread_subject, std::move(subject))} {}

About::~About() { thread_subject = std::move(outer_); }

const Subject& About::current() { return thread_subject; }

void About::change(Subject subject) { thread_subject = std::move(subject); }

void start(const std::string& lowest, const std::string& format) {
  as_json = format == "json";
  spdlog::set_default_logger(spdlog::stderr_color_mt("backlot"));
  spdlog::set_pattern(
      as_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})" : "%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v",
      spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(lowest));
}

void write(Level level, const std::string& line) {
  constexpr spdlog::level::level_enum levels[] = {spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(levels[static_cast<int>(level)], "{}", with_subject(line, thread_subject));
}

}  // namespace backlot::logging
