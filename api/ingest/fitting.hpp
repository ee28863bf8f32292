#pragma once

#include "api/request/order.hpp"
#include "workers/media/image/image.hpp"

namespace backlot {

/// The image at `size`, in the centre of the canvas that a video of that size is cut from. Its edges fill the margins.
/// One that has that size already keeps every pixel.
Image fit_to_canvas(const Image& image, const ClipSpec& spec, Fit fit);

}  // namespace backlot
