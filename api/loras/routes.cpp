#include "api/loras/routes.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

Answer list_loras(const Call& call) {
  return Deferred{SlowPool::files, [call] {
                    Json loras = Json::array();
                    for (const auto& [name, entry] : call.api.loras.list()) {
                      loras.push_back({{"id", name},
                                       {"object", "lora"},
                                       {"name", name},
                                       {"bytes", entry.bytes},
                                       {"created", entry.modified},
                                       {"error", entry.fault.empty() ? Json{} : Json(entry.fault)}});
                    }
                    return http::json_response({{"object", "list"}, {"data", loras}});
                  }};
}

}  // namespace backlot
