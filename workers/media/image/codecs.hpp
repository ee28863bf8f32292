#pragma once

// What image.cpp shares with the file of each format. Only sources in this folder include this.
//
// libpng and libjpeg report errors through a callback that must not return. Ours throw, and the unwind tables that
// 64-bit Linux requires of all code carry the exception through the library's frames.

#include "workers/media/image/raster.hpp"

namespace backlot::codecs {

Raster read_jpeg(std::string_view bytes);
Raster read_png(std::string_view bytes);
Raster read_webp(std::string_view bytes);

/// Takes the orientation from an EXIF block and, if there is no profile, a camera's note that it shot in Adobe RGB.
/// A block that cannot be read says nothing.
void apply_exif(std::string_view block, Raster& raster);

}  // namespace backlot::codecs
