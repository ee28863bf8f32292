#include "api/usage/routes.hpp"

#include <fmt/format.h>

#include "api/request/text.hpp"
#include "api/usage/query.hpp"
#include "api/videos/routes.hpp"
#include "scheduler/base/csv_line.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/budgets.hpp"

namespace backlot {
namespace {

constexpr std::array amount_names{"gpu_seconds", "videos_completed", "videos_failed", "video_seconds"};

double in_seconds(std::int64_t ms) { return static_cast<double>(ms) / 1000; }

std::int64_t unix_time_of(std::chrono::sys_seconds time) { return time.time_since_epoch().count(); }

std::vector<std::string> group_names(const UsageQuery& query) {
  std::vector<std::string> names;
  if (query.by_tenant) names.emplace_back("tenant");
  if (query.by_key) names.emplace_back("key");
  if (query.by_model) names.emplace_back("model");
  if (query.by_metadata) names.push_back("metadata." + *query.by_metadata);
  return names;
}

Json amounts_object(const UsageAmounts& amounts) {
  return {{"gpu_seconds", in_seconds(amounts.gpu_ms)},
          {"videos_completed", amounts.completed},
          {"videos_failed", amounts.failed},
          {"video_seconds", in_seconds(amounts.video_ms)}};
}

Json row_object(const UsageQuery& query, const UsageGroup& group, const UsageAmounts& amounts) {
  Json row = amounts_object(amounts);
  row["period"] = group.period;
  if (query.by_tenant) row["tenant"] = group.tenant;
  if (query.by_key) row["key"] = group.key.empty() ? Json{} : Json(group.key);
  if (query.by_model) row["model"] = group.model;
  if (query.by_metadata) {
    row["metadata." + *query.by_metadata] = group.kind == UsageGroup::Kind::value ? Json(group.value) : Json{};
    row["overflow"] = group.kind == UsageGroup::Kind::overflow;
  }
  return row;
}

Json report_object(const Call& call, const UsageQuery& query, const UsageRows& rows) {
  Json data = Json::array();
  UsageAmounts total;
  for (const auto& [group, amounts] : rows) {
    data.push_back(row_object(query, group, amounts));
    total += amounts;
  }
  const std::optional<Instant> since = usage_since(call.api.store.scripts());
  Json report{{"object", "usage"},
              {"start", unix_time_of(query.start)},
              {"end", unix_time_of(query.end)},
              {"period", query.by_day ? "day" : "month"},
              {"group_by", group_names(query)},
              {"total", amounts_object(total)},
              {"recorded_since", since ? Json(*since / 1000) : Json{}}};
  report["data"] = std::move(data);
  return report;
}

Json budget_object(const Call& call) {
  const std::optional<KeyBudget> budget = find_budget(call.api.store.scripts(), call.key.id);
  if (!budget) return nullptr;
  return {{"monthly_gpu_seconds", budget->limit_ms / 1000},
          {"used_gpu_seconds", in_seconds(budget->used_ms)},
          {"remaining_gpu_seconds", in_seconds(std::max<std::int64_t>(0, budget->limit_ms - budget->used_ms))},
          {"resets_at", budget->resets_at / 1000},
          {"postponed_jobs", budget->postponed}};
}

http::Response usage_csv(const UsageQuery& query, const UsageRows& rows) {
  std::vector<std::string> headings = group_names(query);
  headings.insert(headings.begin(), "period");
  if (query.by_metadata) headings.emplace_back("overflow");
  headings.insert(headings.end(), amount_names.begin(), amount_names.end());
  std::string table = csv_headings(headings);
  for (const auto& [group, amounts] : rows) {
    const Json row = row_object(query, group, amounts);
    std::vector<std::string> cells;
    cells.reserve(headings.size());
    for (const std::string& heading : headings) {
      const Json& value = row.at(heading);
      cells.push_back(value.is_string()         ? value.get<std::string>()
                      : value.is_number_float() ? fmt::format("{:.3f}", value.get<double>())
                      : value.is_null()         ? ""
                                                : to_text(value));
    }
    table += csv_line(cells);
  }
  return {.headers = {{"Content-Type", "text/csv; charset=utf-8"},
                      {"Content-Disposition", "attachment; filename=\"usage.csv\""}},
          .body = std::move(table)};
}

Answer report_usage(const Call& call, std::optional<std::string> tenant, bool with_budget) {
  UsageQuery query = requested_usage(call.request, wall_clock());
  query.tenant = std::move(tenant);
  const std::string format = query_value(call.request, "format").value_or("json");
  if (format != "json" && format != "csv")
    request::refuse(errc::invalid_value, "format", "format must be json or csv.");
  return Deferred{SlowPool::plans, [call, query, with_budget, as_csv = format == "csv"] {
                    const UsageRows rows = read_usage(call.api.store.scripts(), query);
                    if (as_csv) return usage_csv(query, rows);
                    Json report = report_object(call, query, rows);
                    if (with_budget) report["budget"] = budget_object(call);
                    return http::json_response(report);
                  }};
}

}  // namespace

Answer show_usage(const Call& call) { return report_usage(call, call.tenant, true); }

Answer show_all_usage(const Call& call) { return report_usage(call, query_value(call.request, "tenant"), false); }

}  // namespace backlot
