#include "api/minimax/errors.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

const char* minimax_error_type(int status) {
  if (status == 401 || status == 403) return "authorized_error";
  if (status == 402) return "insufficient_balance_error";
  if (status == 422) return "unprocessable_entity_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "bad_request_error" : "server_error";
}

}  // namespace

http::Response with_minimax_fields(const http::Request& request, http::Response response) {
  if (response.status < 400 || !request.path.starts_with("/v2/")) return response;
  Json body = Json::parse(response.body);
  body.update({{"type", "error"}, {"request_id", request.id}});
  body["error"].update({{"type", minimax_error_type(response.status)}, {"http_code", std::to_string(response.status)}});
  response.body = to_text(body);
  return response;
}

}  // namespace backlot
