#include "ops/backlot/batch/orders.hpp"

#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

/// Returns the server's reply if it was a rejection.
std::optional<Reply> send_order(const std::string& key, Ledger& ledger, PatientClient& server) {
  const std::string& body = ledger.orders().at(key).body;
  const Reply reply = server.ask([&](Http& http) { return http.post_once("/v1/batches", body, key); });
  const bool rejected = is_rejection(reply);
  ledger.note_answer(key, rejected ? "" : server.object_in(reply).at("id").get<std::string>());
  return rejected ? std::optional{reply} : std::nullopt;
}

std::vector<std::string> refused_rows(const Reply& reply, const Sheet& sheet, const std::vector<RowState*>& rows) {
  const Json body = Json::parse(reply.body, nullptr, false);
  if (!body.contains("errors")) return {};
  std::vector<std::string> mistakes;
  for (const Json& error : body["errors"]) {
    const auto index = error.at("index").get<std::size_t>();
    std::string message = text_at(error, "/message");
    if (const std::string prefix = fmt::format("requests[{}]: ", index); message.starts_with(prefix))
      message.erase(0, prefix.size());
    mistakes.push_back(fmt::format(
        "{}: {}", sheet.place_of_param(rows.at(index)->row->number, text_at(error, "/param")), printable(message)));
  }
  return mistakes;
}

}  // namespace

void order_rows(const Sheet& sheet, const std::vector<RowState*>& rows, Ledger& ledger, PatientClient& server) {
  Json body;
  std::vector<std::string> takes;
  std::vector<std::string> names;
  for (const RowState* state : rows) {
    body["requests"].push_back(state->row->request);
    takes.push_back(state->take);
    names.push_back(state->row->name);
  }
  // An order that is noted will be sent, even if the sheet changes. So a wrong URL or key must show before that.
  server.object_in(server.ask([](Http& http) { return http.get("/v1/batches?limit=1"); }));
  sheet.files.upload(server, body);
  if (const auto rejection = send_order(ledger.note_order(takes, names, to_text(body)), ledger, server)) {
    refuse_mistakes(refused_rows(*rejection, sheet, rows));
    throw Failure{server.refusal_in(*rejection)};
  }
}

void settle_orders(Ledger& ledger, PatientClient& server) {
  for (const auto& [key, order] : ledger.orders()) {
    if (!order.body.empty()) send_order(key, ledger, server);
  }
}

int unfinished_in(PatientClient& server, const std::string& batch) {
  const std::optional<Json> found = server.find("/v1/batches/" + batch);
  if (!found || text_at(*found, "/status") != "in_progress") return 0;
  return found->at("counts").value("queued", 0) + found->at("counts").value("in_progress", 0);
}

}  // namespace backlot::client
