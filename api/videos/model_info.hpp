#pragma once

#include "api/routes.hpp"

namespace backlot {

/// The default model, as SGLang's clients ask for it.
Answer show_model_info(const Call& call);

}  // namespace backlot
