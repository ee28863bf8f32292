#include "ops/backlot/client/usage_table.hpp"

#include <fmt/chrono.h>
#include <unistd.h>

#include "api/request/text.hpp"
#include "ops/backlot/client/table.hpp"
#include "scheduler/base/json.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {

void print_usage(const Json& report) {
  Json rows = report.at("data");
  Table table{"data", {"period"}};
  for (const std::string name : report.at("group_by")) {
    if (!name.starts_with("metadata.")) {
      table.columns.emplace_back(name.c_str());
      continue;
    }
    table.columns.emplace_back("metadata");
    for (Json& row : rows) row["metadata"] = row.at(name);
    if (std::ranges::any_of(rows, [](const Json& row) { return row.at("overflow") == true; }))
      table.columns.emplace_back("overflow");
  }
  for (const char* name : {"gpu_seconds", "videos_completed", "videos_failed", "video_seconds"})
    table.columns.emplace_back(name);
  rows.emplace_back(report.at("total"))["period"] = "total";
  print_answer({{"data", std::move(rows)}}, {table});

  const Json& since = report.at("recorded_since");
  if (since.is_number() && since > report.at("start"))
    fmt::print(stderr, "Nothing was recorded before {:%FT%TZ}.\n", fmt::gmtime(since.get<std::time_t>()));
}

void print_usage_csv(std::string_view csv) {
  if (isatty(STDOUT_FILENO) == 0) return fmt::print("{}", csv);
  while (!csv.empty()) fmt::print("{}\n", printable(request::trimmed(request::take_before(csv, '\n'))));
}

}  // namespace backlot::client
