#include "api/request/instant.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

#include <fmt/core.h>

#include "api/request/text.hpp"

namespace backlot::request {
namespace {

/// Takes a time's parts from the front of its text. After a mistake it goes on, and gives nothing in the end.
class TimeReader {
public:
  explicit TimeReader(std::string_view text) : rest_{text} {}

  std::optional<std::int64_t> read() {
    const std::int64_t milliseconds = rest_.find('-') == 4 ? iso_time() : unix_time();
    return is_valid_ && rest_.empty() ? std::optional{milliseconds} : std::nullopt;
  }

private:
  std::int64_t unix_time() {
    constexpr std::size_t most_digits = 11;  // Milliseconds have 13, and would quietly mean the far future.
    const std::int64_t seconds = number(std::clamp<std::size_t>(digits_ahead(), 1, most_digits), INT64_MAX);
    return 1000 * seconds + fraction();
  }

  std::int64_t iso_time() {
    using namespace std::chrono;
    const year in_year{static_cast<int>(number(4, 9999))};
    const month in_month{static_cast<unsigned>(number_after("-", 12))};
    const year_month_day date{in_year, in_month, day{static_cast<unsigned>(number_after("-", 31))}};
    is_valid_ &= date.ok();
    sys_time<milliseconds> time = sys_days{date};
    if (!rest_.empty()) {
      time += hours{number_after("Tt ", 23)};
      time += minutes{number_after(":", 59)};
      if (take(":")) {
        time += seconds{number(2, 60)};
        time += milliseconds{fraction()};
      }
      time -= offset();
    }
    return time.time_since_epoch().count();
  }

  /// A plus that was not escaped in a URL arrives as a space.
  std::chrono::minutes offset() {
    if (rest_.empty() || take("Zz")) return {};
    const int sign = rest_.starts_with('-') ? -1 : 1;
    const std::int64_t hours = number_after("+- ", 23);
    return std::chrono::minutes{sign * (60 * hours + (take(":") || !rest_.empty() ? number(2, 59) : 0))};
  }

  /// In milliseconds.
  std::int64_t fraction() {
    if (!take(".")) return 0;
    const std::size_t digits = digits_ahead();
    std::string first{rest_.substr(0, digits)};
    first.resize(3, '0');
    rest_.remove_prefix(digits);
    is_valid_ &= digits > 0;
    return std::stoi(first);
  }

  std::int64_t number_after(std::string_view separators, std::int64_t most) {
    is_valid_ &= take(separators);
    return number(2, most);
  }

  std::int64_t number(std::size_t digits, std::int64_t most) {
    is_valid_ &= digits_ahead() >= digits;
    if (!is_valid_) return 0;
    const std::int64_t value = std::stoll(std::string{rest_.substr(0, digits)});
    rest_.remove_prefix(digits);
    is_valid_ = value <= most;
    return value;
  }

  bool take(std::string_view any_of) {
    if (rest_.empty() || any_of.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::size_t digits_ahead() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }

  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace

std::int64_t instant_in(std::string_view text, std::string_view param) {
  if (const auto instant = TimeReader{text}.read()) return *instant;
  refuse(errc::invalid_value, param,
         fmt::format("{} must be Unix seconds, or a date like 2026-12-25 or 2026-12-25T10:00:00Z, not '{}'.", param,
                     excerpt(text)));
}

}  // namespace backlot::request
