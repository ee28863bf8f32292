#include "storage/jobs/usage.hpp"

#include <set>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// For so many months after their own, library/ledger.lua keeps metadata's values.
constexpr std::chrono::months values_kept{24};

std::string month_name(std::chrono::year_month month) {
  return fmt::format("{:04}-{:02}", static_cast<int>(month.year()), static_cast<unsigned>(month.month()));
}

UsageAmounts amounts_in(const Json& list) {
  return list.is_null() ? UsageAmounts{} : UsageAmounts{list.at(0), list.at(1), list.at(2), list.at(3)};
}

UsageAmounts without(const UsageAmounts& all, const UsageAmounts& some) {
  return {all.gpu_ms - some.gpu_ms, all.completed - some.completed, all.failed - some.failed,
          all.video_ms - some.video_ms};
}

/// Calls `take` with each field of a hash, its value, and the slice that they came in. A set's members have no value.
template <class Take>
void scan_ledger(ScriptRunner& scripts, Json args, Take take) {
  const std::size_t stride = args.contains("is_set") ? 1 : 2;
  std::set<std::string> seen;  // A scan may give one twice.
  args["cursor"] = "0";
  do {
    const Json slice = scripts.run("read_usage", args);
    const Json& items = slice.at("items");
    for (std::size_t index = 0; index < items.size(); index += stride) {
      const auto& field = items[index].get_ref<const std::string&>();
      if (seen.insert(field).second) take(field, items[index + stride - 1].get_ref<const std::string&>(), slice);
    }
    args["cursor"] = slice.at("cursor");
  } while (args["cursor"] != "0");
}

/// Adds one tenant's month to a report.
///
/// Jobs end between the scripts. So no row is the difference of two readings, which could put a job in the wrong one.
class MonthReader {
public:
  MonthReader(ScriptRunner& scripts, const UsageQuery& query, std::chrono::year_month month, std::string tenant,
              UsageRows& rows)
      : scripts_{scripts}, query_{query}, month_{month}, tenant_{std::move(tenant)}, rows_{rows} {}

  void read() {
    const bool has_values = month_ + values_kept >= month_of(utc_day(query_.now));
    int name = 0;
    const Json args{{"key", key("usage")}, {"names", key("usage_names")}, {"name", query_.by_metadata}};
    scan_ledger(scripts_, args, [&](const std::string& field, const std::string& text, const Json& slice) {
      const Json place = Json::parse(field);
      Json parts = Json::parse(text);
      // A name that has no number can only be among those that share the 0.
      name = slice.value("number", 0);
      const UsageAmounts named = query_.by_metadata ? amounts_in(parts[std::to_string(name)]) : UsageAmounts{};
      add(place, UsageGroup::Kind::absent, without(amounts_in(parts["all"]), named));
      if (name == 0 || !has_values) add(place, UsageGroup::Kind::overflow, named);
    });
    if (name > 0 && has_values) read_values(name);
  }

private:
  std::string key(std::string_view kind) const { return fmt::format("{}:{}:{}", kind, month_name(month_), tenant_); }

  /// The rows come first, so that none has a value which is not known yet.
  void read_values(int name) {
    std::multimap<int, std::pair<Json, UsageAmounts>> by_value;
    scan_ledger(scripts_, {{"key", fmt::format("{}:{}", key("usage_by_value"), name)}},
                [&](const std::string& field, const std::string& text, const Json&) {
                  Json place = Json::parse(field);
                  const int value = place.at(3);
                  const UsageAmounts amounts = amounts_in(Json::parse(text));
                  if (value == 0) return add(place, UsageGroup::Kind::overflow, amounts);
                  if (is_wanted(place)) by_value.emplace(value, std::pair{std::move(place), amounts});
                });
    scan_ledger(scripts_, {{"key", fmt::format("{}:{}", key("usage_values"), name)}},
                [&](const std::string& value, const std::string& number, const Json&) {
                  for (auto [row, end] = by_value.equal_range(std::stoi(number)); row != end; ++row)
                    add(row->second.first, UsageGroup::Kind::value, row->second.second, value);
                });
  }

  /// A place is the day of the month, the API key and the profile.
  bool is_wanted(const Json& place) const {
    const std::chrono::sys_days day = month_ / place.at(0).get<int>();
    return query_.start <= day && day < query_.end;
  }

  void add(const Json& place, UsageGroup::Kind kind, const UsageAmounts& amounts, const std::string& value = {}) {
    if (!is_wanted(place) || amounts == UsageAmounts{}) return;
    UsageGroup group{.period = month_name(month_), .kind = kind, .value = value};
    if (query_.by_day) group.period += fmt::format("-{:02}", place.at(0).get<int>());
    if (query_.by_tenant) group.tenant = tenant_;
    if (query_.by_key) group.key = place.at(1);
    if (query_.by_model) group.model = place.at(2);
    rows_[std::move(group)] += amounts;
    if (rows_.size() <= most_usage_rows) return;
    throw Failure{Blame::request, errc::invalid_value,
                  fmt::format("The report would have over {} rows. Ask for a shorter time, for months in place of "
                              "days, or for fewer groups.",
                              most_usage_rows),
                  "group_by"};
  }

  ScriptRunner& scripts_;
  const UsageQuery& query_;
  const std::chrono::year_month month_;
  const std::string tenant_;
  UsageRows& rows_;
};

}  // namespace

UsageAmounts& UsageAmounts::operator+=(const UsageAmounts& more) {
  gpu_ms += more.gpu_ms;
  completed += more.completed;
  failed += more.failed;
  video_ms += more.video_ms;
  return *this;
}

std::chrono::sys_days utc_day(Instant instant) {
  return std::chrono::floor<std::chrono::days>(std::chrono::sys_days{} + std::chrono::milliseconds{instant});
}

std::chrono::year_month month_of(std::chrono::sys_days day) {
  const std::chrono::year_month_day date{day};
  return date.year() / date.month();
}

UsageRows read_usage(ScriptRunner& scripts, const UsageQuery& query) {
  using namespace std::chrono;
  UsageRows rows;
  const sys_days start = std::max(query.start, sys_days{});
  const sys_days end = std::min(query.end, utc_day(query.now) + days{2});  // Redis's clock may be a little ahead.
  for (year_month month = month_of(start); sys_days{month / 1} < end; month += months{1}) {
    const auto read = [&](const std::string& tenant, const auto&...) {
      MonthReader{scripts, query, month, tenant, rows}.read();
    };
    if (query.tenant) {
      read(*query.tenant);
    } else {
      scan_ledger(scripts, {{"key", "usage_tenants:" + month_name(month)}, {"is_set", true}}, read);
    }
  }
  return rows;
}

std::optional<Instant> usage_since(ScriptRunner& scripts) {
  return scripts.run("usage_since", Json::object()).get<std::optional<Instant>>();
}

std::map<std::string, std::int64_t> gpu_ms_by_key(ScriptRunner& scripts, Instant instant) {
  std::map<std::string, std::int64_t> used;
  scan_ledger(scripts, {{"key", "usage_by_key:" + month_name(month_of(utc_day(instant)))}},
              [&](const std::string& key, const std::string& ms, const Json&) { used[key] = std::stoll(ms); });
  return used;
}

}  // namespace backlot
