#include "scheduler/base/error_code.hpp"

#include <algorithm>
#include <mutex>
#include <set>
#include <string>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

bool is_one_of(ErrorCode code, std::initializer_list<ErrorCode> codes) { return std::ranges::count(codes, code) > 0; }

}  // namespace

ErrorCode ErrorCode::named(std::string_view name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string, std::less<>>;  // Threads may use a code while the process exits.
  const std::lock_guard lock{mutex};
  ErrorCode code = errc::internal_error;
  code.name_ = *names.emplace(name).first;
  return code;
}

bool is_redis_fault(ErrorCode code) {
  using namespace errc;
  return is_one_of(code, {redis_full, redis_loading, redis_no_reply, redis_refused, redis_unavailable});
}

bool is_object_store_fault(ErrorCode code) {
  return is_one_of(code, {errc::store_mismatch, errc::store_refused, errc::store_stalled, errc::store_unavailable});
}

bool is_rank_fault(ErrorCode code) {
  return is_one_of(code, {errc::rank_died, errc::rank_failed, errc::rank_hung, errc::rank_protocol});
}

void to_json(Json& json, const ErrorCode& value) { json = value.name(); }
void from_json(const Json& json, ErrorCode& value) { value = ErrorCode::named(json.get_ref<const std::string&>()); }

}  // namespace backlot
