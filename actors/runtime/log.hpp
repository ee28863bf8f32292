#pragma once

#include <string>

#include <fmt/core.h>

/// The service's log, on stderr. This header spares its users the seconds that spdlog's take to compile.
namespace backlot::logging {

enum class Level { info, warning, error };

/// What lines are about. Any part may be empty.
struct Subject {
  std::string job;
  int attempt = 0;
  std::string group;
  std::string request_id;
};

/// While it lives, the lines that this thread writes carry its subject.
class About {
public:
  explicit About(Subject subject);
  About(const About&) = delete;
  ~About();

  static const Subject& current();
  /// Changes the subject for the rest of the innermost About's life.
  static void change(Subject subject);

private:
  Subject outer_;
};

/// `lowest` is the name of a Level, and `format` is text or json.
void start(const std::string& lowest, const std::string& format = "text");
/// One line, whatever the text holds.
void write(Level level, const std::string& line);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace backlot::logging
