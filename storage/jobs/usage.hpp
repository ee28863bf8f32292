#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

/// Reads the ledger that library/ledger.lua writes, in many short scripts. It blocks and fails as JobStore does.
namespace backlot {

struct UsageQuery {
  std::chrono::sys_days start;
  std::chrono::sys_days end;  ///< The first day that is left out.
  Instant now = 0;
  std::optional<std::string> tenant;  ///< Nothing: all of them.

  // What gets rows of its own, beside each month.
  bool by_day = false;
  bool by_tenant = false;
  bool by_key = false;
  bool by_model = false;
  std::optional<std::string> by_metadata;
};

/// Whatever the query does not group by is empty.
struct UsageGroup {
  enum class Kind {
    value,     ///< Its jobs had this value of the metadata key.
    overflow,  ///< They were past one of the ledger's limits, so their values are not known.
    absent,    ///< They lacked the key.
  };

  std::string period;  ///< Such as "2027-01" or "2027-01-15".
  std::string tenant;
  std::string key;  ///< Empty too for jobs without a stored key.
  std::string model;
  Kind kind = Kind::absent;
  std::string value;

  auto operator<=>(const UsageGroup&) const = default;
};

struct UsageAmounts {
  std::int64_t gpu_ms = 0;
  std::int64_t completed = 0;
  std::int64_t failed = 0;
  std::int64_t video_ms = 0;

  UsageAmounts& operator+=(const UsageAmounts& more);
  bool operator==(const UsageAmounts&) const = default;
};

using UsageRows = std::map<UsageGroup, UsageAmounts>;

inline constexpr std::size_t most_usage_rows = 100'000;

/// Groups that used nothing have no row. Throws a Failure that blames the request if there would be too many.
UsageRows read_usage(ScriptRunner& scripts, const UsageQuery& query);

/// When the ledger got its first entry.
std::optional<Instant> usage_since(ScriptRunner& scripts);

/// In the month of that instant, for each stored key that has used any.
std::map<std::string, std::int64_t> gpu_ms_by_key(ScriptRunner& scripts, Instant instant);

std::chrono::sys_days utc_day(Instant instant);
std::chrono::year_month month_of(std::chrono::sys_days day);

}  // namespace backlot
