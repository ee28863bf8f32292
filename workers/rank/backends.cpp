#include "workers/rank/backends.hpp"

#include "scheduler/base/error.hpp"
#include "workers/models/null/null_backend.hpp"

#ifdef BACKLOT_WITH_H3
#include "workers/engine/trials/trial_main.hpp"
#include "workers/models/h3/diagnosis.hpp"
#include "workers/models/h3/h3.hpp"
#endif
#ifdef BACKLOT_WITH_LTX2
#include "workers/models/ltx2/ltx2.hpp"
#endif

namespace backlot {

BackendKind backend_for(const EngineOptions& options) {
  const ModelFamily& family = family_named(options.family);
  const std::string& name = options.backend.empty() ? family.backend : options.backend;
  if (name != family.backend && name != "null") {
    throw Failure{Blame::request, errc::invalid_option,
                  "the backend '" + name + "' cannot run the family '" + family.name + "'; leave --backend out"};
  }
#ifdef BACKLOT_WITH_H3
  if (name == "h3") return {h3::machine_info, h3::load, h3::bench_main, h3::describe, h3::diagnose, h3::stages_main};
#endif
#ifdef BACKLOT_WITH_LTX2
  if (name == "ltx-2") return {ltx2::machine_info, ltx2::load, ltx2::bench_main, ltx2::describe, ltx2::diagnose};
#endif
  if (name == "null") {
    return {[](const EngineOptions&) { return MachineInfo{.group_sizes = {1, 2, 4, 8}}; }, make_null_backend};
  }
  const char* const options_needed = name == "ltx-2" ? "-DBACKLOT_ENGINE=ON -DBACKLOT_LTX2=ON" : "-DBACKLOT_ENGINE=ON";
  throw Failure{Blame::request, errc::invalid_option,
                "this backlot-rank has no backend '" + name + "'; build it with " + options_needed};
}

void try_kernels([[maybe_unused]] int gpu, [[maybe_unused]] bool own_kernels) {
#ifdef BACKLOT_WITH_H3
  tensor::trial_main(gpu, own_kernels);
#endif
}

}  // namespace backlot
