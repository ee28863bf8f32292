#pragma once

#include <vector>

#include "api/request/fields.hpp"
#include "api/request/order.hpp"

namespace backlot::request {

/// Takes the task and the media inputs, and returns the first frame before the last. It refuses references (Ref2VA).
/// Call it before taking the prompt: MiniMax's `content` holds that too, which this puts among the fields.
std::vector<ImageInput> take_images(Fields& fields);

std::optional<Fit> take_fit(Fields& fields);

}  // namespace backlot::request
