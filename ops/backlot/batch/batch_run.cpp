#include "ops/backlot/batch/batch_run.hpp"

#include <chrono>

#include <fmt/core.h>

#include "ops/backlot/batch/orders.hpp"
#include "ops/backlot/batch/saving.hpp"
#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

using Stage = RowState::Stage;

constexpr std::chrono::seconds results_interval{5};

class BatchRun {
public:
  BatchRun(const Sheet& sheet, const std::filesystem::path& output, const Endpoint& endpoint)
      : sheet_{sheet}, output_{output}, server_{endpoint, display_}, ledger_{output} {}

  int run() {
    settle_orders(ledger_, server_);
    rows_ = starting_states(sheet_, ledger_, stems_);
    if (count(Stage::saved) > 0)
      display_.say(fmt::format("{} of {} rows are already saved", count(Stage::saved), rows_.size()));
    write_results();
    try {
      follow();
    } catch (...) {
      write_results();
      throw;
    }
    write_results();
    const std::ptrdiff_t missing = std::ssize(rows_) - count(Stage::saved);
    display_.say(fmt::format("{} of {} rows are saved; see {}", count(Stage::saved), rows_.size(),
                             (output_ / "results.csv").string()));
    if (missing > 0) display_.say(fmt::format("the same command tries the other {} again", missing));
    return missing > 0 ? 1 : 0;
  }

private:
  void follow() {
    if (count(Stage::unordered) > 0) mention_dropped_rows();
    while (true) {
      look_at_orders();
      order_the_rest();
      for (RowState& state : rows_) {
        if (state.stage == Stage::made) save(state);
      }
      if (count(Stage::unordered) + count(Stage::ordered) == 0) return;
      show_progress();
      PatientClient::pause();
    }
  }

  std::ptrdiff_t count(Stage stage) const { return std::ranges::count(rows_, stage, &RowState::stage); }

  /// The server is not told of an edit, since one folder may serve several sheets.
  void mention_dropped_rows() {
    std::set<std::string> wanted;
    for (const RowState& state : rows_) wanted.insert(state.take);
    for (const auto& [key, order] : ledger_.orders()) {
      const auto is_dropped = [&](const std::string& take) {
        return !wanted.contains(take) && !ledger_.take(take).clip;
      };
      if (order.batch.empty() || std::ranges::none_of(order.takes, is_dropped)) continue;
      if (unfinished_in(server_, order.batch) == 0) continue;
      display_.say(
          fmt::format("{} is still running, with rows that the sheet no longer has; to stop those, interrupt "
                      "this, run `backlot batch cancel --output {}`, and start again",
                      order.batch, output_.string()));
    }
  }

  void order_the_rest() {
    std::vector<RowState*> rest;
    for (RowState& state : rows_) {
      if (state.stage == Stage::unordered) rest.push_back(&state);
    }
    if (rest.empty()) return;
    order_rows(sheet_, rest, ledger_, server_);
    for (RowState* state : rest) *state = {state->row, state->take, state->stem, Stage::ordered};
    const BatchOrder& order = ledger_.orders().at(ledger_.take(rest.front()->take).order);
    display_.say(fmt::format("ordered {} row(s) as {}", rest.size(), order.batch));
  }

  void look_at_orders() {
    std::map<std::string, std::map<std::string, RowState*>> awaited;  // By order, and then by take.
    for (RowState& state : rows_) {
      if (state.stage == Stage::ordered) awaited[ledger_.take(state.take).order][state.take] = &state;
    }
    running_ = 0;
    for (const auto& [key, rows] : awaited) {
      const BatchOrder& order = ledger_.orders().at(key);
      const std::optional<Json> batch = server_.find("/v1/batches/" + order.batch);
      if (!batch) {
        display_.say(fmt::format("{} has no {}, which had {} of these rows", server_.url(), order.batch, rows.size()));
        for (const auto& [take, state] : rows) fail(*state, Stage::failed, "its batch was deleted");
        continue;
      }
      const Json& counts = batch->at("counts");
      running_ += counts.value("in_progress", 0);
      const bool has_ended = text_at(*batch, "/status") != "in_progress";
      if (std::exchange(counts_[key], counts) != counts || has_ended) read_items(order, rows);
    }
  }

  void read_items(const BatchOrder& order, const std::map<std::string, RowState*>& awaited) {
    for (std::size_t next = 0; next < order.takes.size(); ++next) {
      if (!awaited.contains(order.takes[next])) continue;
      const std::string after = next == 0 ? "" : fmt::format("&after={}", next - 1);
      const auto page = server_.find(fmt::format("/v1/batches/{}/items?limit=1000{}", order.batch, after));
      if (!page || page->at("data").empty()) return;
      for (const Json& item : page->at("data")) {
        next = item.at("index");
        if (const auto found = awaited.find(order.takes.at(next)); found != awaited.end())
          read_item(item, *found->second);
      }
      // Requests are fed to the queue in order, so none after this one has begun.
      const Json& last = page->at("data").back();
      if (last.at("status") == "queued" && text_at(last, "/video_id").empty()) return;
    }
  }

  void read_item(const Json& item, RowState& state) {
    state.video = text_at(item, "/video_id");
    const std::string status = text_at(item, "/status");
    if (status == "completed") state.stage = Stage::made;
    if (status == "failed") return fail(state, Stage::failed, text_at(item, "/error/message", "no reason was given"));
    if (status == "cancelled") return fail(state, Stage::cancelled, "it was cancelled");
    if (status != "completed") state.is_from_earlier_run = false;  // This run has seen it alive, so it has its try.
  }

  /// What failed before this run began is ordered again.
  void fail(RowState& state, Stage stage, const std::string& why) {
    if (state.is_from_earlier_run) {
      state.stage = Stage::unordered;
      return;
    }
    state.stage = stage;
    state.error = why;
    // Thousands may be cancelled at once, and the table has them.
    if (stage == Stage::failed)
      display_.say(fmt::format("{} failed: {}", sheet_.place(state.row->number), printable(why)));
  }

  void save(RowState& state) {
    if (interrupted()) throw Interrupted{};
    if (const std::optional<Error> refusal = save_files(state, ledger_, stems_, server_)) {
      if (refusal->code == errc::invalid_api_key) throw Failure{*refusal};
      // A video that the server still has is never made again.
      state.is_from_earlier_run &= refusal->code == errc::not_found || refusal->code == errc::video_expired;
      return fail(state, Stage::failed, refusal->message);
    }
    state.stage = Stage::saved;
    if (const std::string& warnings = ledger_.take(state.take).clip.value().warnings;
        !warnings.empty() && shown_warnings_.insert(warnings).second) {
      display_.say(fmt::format("warning: {}: {}", sheet_.place(state.row->number), printable(warnings)));
    }
    show_progress();
  }

  void show_progress() {
    const std::ptrdiff_t saved = count(Stage::saved);
    const std::ptrdiff_t lost = count(Stage::failed) + count(Stage::cancelled);
    std::string stage = fmt::format("{} of {} saved, {} running", saved, rows_.size(), running_);
    if (lost > 0) stage += fmt::format(", {} failed", lost);
    display_.show({{"stage", stage}, {"progress", 100 * (saved + lost) / std::ssize(rows_)}});
    if (std::chrono::steady_clock::now() > results_written_ + results_interval) write_results();
  }

  void write_results() {
    save_results(results_table(sheet_, rows_, ledger_), ledger_);
    results_written_ = std::chrono::steady_clock::now();
  }

  const Sheet& sheet_;
  const std::filesystem::path output_;
  ProgressDisplay display_;
  PatientClient server_;
  Ledger ledger_;
  Stems stems_;
  std::vector<RowState> rows_;
  std::map<std::string, Json> counts_;  ///< Of each order, when its items were last read.
  int running_ = 0;
  std::set<std::string> shown_warnings_;
  std::chrono::steady_clock::time_point results_written_;
};

}  // namespace

int run_batch(const Sheet& sheet, const std::filesystem::path& output, const Endpoint& endpoint) {
  return BatchRun{sheet, output, endpoint}.run();
}

}  // namespace backlot::client
