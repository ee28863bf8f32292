#include "ops/backlot/batch/batch.hpp"

#include <fmt/core.h>

#include "ops/backlot/batch/batch_run.hpp"
#include "ops/backlot/batch/orders.hpp"

namespace backlot::client {
namespace {

int show_requests(const Sheet& sheet) {
  for (const SheetRow& row : sheet.rows) {
    Json line = row.request;
    if (!row.name.empty()) line["name"] = row.name;
    fmt::print("{}\n", to_text(line));
  }
  return 0;
}

int run_sheet(const BatchOptions& options) {
  const Sheet sheet = read_sheet(options.file);
  if (sheet.title_rows > 0)
    fmt::print(stderr, "backlot: {} row(s) above the headings are taken for a title\n", sheet.title_rows);
  return options.dry_run ? show_requests(sheet) : run_batch(sheet, options.output, options.endpoint);
}

int cancel_orders(const BatchOptions& options) {
  if (std::error_code ignored; !std::filesystem::exists(Ledger::folder_in(options.output), ignored))
    throw Failure{Blame::request, errc::invalid_option, fmt::format("no batch was run into {}", options.output)};
  Ledger ledger{options.output};
  ProgressDisplay display;
  PatientClient server{options.endpoint, display};
  settle_orders(ledger, server);
  int stopped = 0;
  for (const auto& [key, order] : ledger.orders()) {
    const int unfinished = order.batch.empty() ? 0 : unfinished_in(server, order.batch);
    if (unfinished > 0) server.cancel("/v1/batches/" + order.batch);
    stopped += unfinished;
  }
  display.say(fmt::format("cancelled {} unfinished request(s)", stopped));
  return 0;
}

}  // namespace

int batch(const BatchOptions& options) {
  const bool runs = options.action == "run";
  const bool is_usable = runs ? !options.file.empty() && (options.dry_run || !options.output.empty())
                              : options.file.empty() && !options.output.empty() && !options.dry_run;
  if (!is_usable) {
    throw Failure{Blame::request, errc::invalid_option,
                  "say `backlot batch run FILE --output DIR`, or `backlot batch cancel --output DIR`"};
  }
  try {
    return runs ? run_sheet(options) : cancel_orders(options);
  } catch (const Interrupted&) {
    fmt::print(stderr,
               "backlot: interrupted. The server goes on: the same command collects the clips, and `backlot batch "
               "cancel --output {}` stops it\n",
               options.output);
    return interrupted_status;
  }
}

}  // namespace backlot::client
