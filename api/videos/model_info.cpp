#include "api/videos/model_info.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

Answer show_model_info(const Call& call) {
  const ModelProfile profile = call.api.fleet.refine(call.api.settings.profiles).front();
  const std::optional<Capabilities> loaded = call.api.fleet.model(profile.name);
  // SGLang's benchmark sends model_path back as `model`, so it is a name and never a path.
  return http::json_response({{"model_path", profile.names().front()},
                              {"profile", profile.name},
                              {"family", profile.family().name},
                              {"weights", loaded ? Json(loaded->weights) : Json{}},
                              {"precision", loaded ? Json(loaded->precision) : Json{}},
                              {"synthetic", loaded ? Json(loaded->synthetic) : Json{}},
                              {"demo", loaded ? loaded->demo : profile.demo}});
}

}  // namespace backlot
