#pragma once

#include "api/request/fields.hpp"
#include "api/request/framing.hpp"

namespace backlot::request {

/// Takes the size, the ratio and the short edge. Where they disagree, `target` wins, and then the size.
Framing take_framing(Fields& fields, const CanvasRule& canvas);

}  // namespace backlot::request
