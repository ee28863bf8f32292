#include "workers/media/ffmpeg.hpp"

#include <array>
#include <cstdio>
#include <mutex>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot::ffmpeg {
namespace {

thread_local std::array<char, 256> first_error{};

void keep_first_error(void* /*source*/, int level, const char* format, va_list arguments) {
  if (level > AV_LOG_ERROR || first_error[0] != '\0') return;
  std::vsnprintf(first_error.data(), first_error.size(), format, arguments);
}

}  // namespace

void capture_log() {
  static std::once_flag installed;
  std::call_once(installed, av_log_set_callback, keep_first_error);
  first_error[0] = '\0';
}

bool has_logged_error() { return first_error[0] != '\0'; }

std::string explain(int status) {
  if (first_error[0] == '\0') av_strerror(status, first_error.data(), first_error.size());
  std::string reason = first_error.data();
  first_error[0] = '\0';
  reason.erase(reason.find_last_not_of(".\n") + 1);
  return reason;
}

void check_encoding(int status, std::string_view doing) {
  if (status < 0) throw Failure{Blame::group, errc::encoder_failed, fmt::format("{}: {}", doing, explain(status))};
}

}  // namespace backlot::ffmpeg
