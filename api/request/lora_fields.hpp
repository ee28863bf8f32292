#pragma once

#include "api/request/fields.hpp"

namespace backlot::request {

/// The names and scales in `loras`, or in SGLang's and vLLM-Omni's `lora`. Nothing if both are absent, null or "".
std::optional<std::vector<Lora>> take_loras(Fields& fields);

}  // namespace backlot::request
