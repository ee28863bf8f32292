#pragma once

#include <chrono>

#include "workers/media/image/image.hpp"

/// The decoders of HEIC, AVIF, TIFF, GIF and BMP run in backlot-image, so that a crash, a hang or a greed for memory
/// costs one request and not the server.
namespace backlot::codecs {

inline constexpr std::chrono::seconds max_decoding_time{60};
inline constexpr std::size_t max_decoding_memory = std::size_t{2} << 30;

/// The process reads the file from this socket. It answers with a Size and the pixels, or with a Size of zero and why
/// it refuses.
inline constexpr int image_socket = 3;

/// A process that dies or takes too long is the request's "invalid_image". One that cannot start is the group's
/// "decoder_missing".
Image decode_in_process(const std::vector<std::string>& command, std::string_view format, std::string_view bytes,
                        std::chrono::seconds time_limit = max_decoding_time);

}  // namespace backlot::codecs
