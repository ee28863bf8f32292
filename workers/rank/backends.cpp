#include "workers/rank/backends.hpp"

#include "scheduler/error.hpp"
#include "workers/backend/null_backend.hpp"

#ifdef BACKLOT_WITH_H3
#include "workers/h3/h3.hpp"
#include "workers/h3/inspection.hpp"
#endif

namespace backlot {

BackendKind backend_named(const std::string& name) {
#ifdef BACKLOT_WITH_H3
  if (name == "h3") return {h3::survey, h3::load, h3::bench_main, h3::describe, h3::inspect};
#endif
  if (name == "null") {
    return {[](const EngineOptions&) { return Survey{.group_sizes = {1, 2, 4, 8}}; }, make_null_backend};
  }
  throw Failure{Blame::request, "invalid_option",
                "this backlot-rank has no backend '" + name + "'; build it with -DBACKLOT_ENGINE=ON"};
}

}  // namespace backlot
