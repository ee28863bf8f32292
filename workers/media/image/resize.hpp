#pragma once

#include "workers/media/image/image.hpp"

/// Images are resampled as Pillow's Lanczos does, to the bit, since the model's reference prepares its keyframes with
/// that.
namespace backlot {

/// The whole image at another size, whatever its shape.
Image stretch(const Image& image, Size size);

/// The image scaled until it covers `size`, and cut to that about its centre.
Image cover(const Image& image, Size size);

enum class Margin { black, edges };

/// The image's own pixels about the centre of `size`. What does not fit is cut off.
Image centred(const Image& image, Size size, Margin margin = Margin::edges);

}  // namespace backlot
