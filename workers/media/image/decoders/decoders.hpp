#pragma once

#include "workers/media/image/raster.hpp"

/// The formats that backlot-image reads.
namespace backlot::codecs {

Raster read_bmp(std::string_view bytes);
Raster read_gif(std::string_view bytes);
Raster read_tiff(std::string_view bytes);

/// `format` is "HEIC" or "AVIF", for errors.
Raster read_heif(std::string bytes, std::string_view format);

/// Rewrites a HEIF file's index, in place, around what libheif 1.15 cannot do. It refuses the references to depth maps,
/// gain maps and metadata that iPhones write since iOS 18, so these are dropped. It cannot mirror more than 8 bits, so
/// turns and mirrors are taken out, and returned as an EXIF orientation.
int simplify_heif_index(std::string& file);

}  // namespace backlot::codecs
