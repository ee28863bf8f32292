// backlot-image FORMAT: decodes one picture. `backlot` starts it; it is not for running by hand.

#include <array>
#include <cstdio>

#include <fmt/core.h>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/error.hpp"
#include "workers/media/image/decoders/decoders.hpp"
#include "workers/media/image/image_process.hpp"
#include "workers/media/limits.hpp"

namespace backlot::codecs {
namespace {

std::string read_all(const Descriptor& socket) {
  std::string bytes;
  std::array<char, 1 << 16> more{};
  for (ssize_t count = 0; (count = ::read(socket.get(), more.data(), more.size())) > 0;)
    bytes.append(more.data(), count);
  return bytes;
}

Raster read_raster(std::string_view format, std::string bytes) {
  if (format == "BMP") return read_bmp(bytes);
  if (format == "GIF") return read_gif(bytes);
  if (format == "TIFF") return read_tiff(bytes);
  return read_heif(std::move(bytes), format);
}

bool serve(std::string_view format) {
  const Descriptor socket{image_socket};
  const auto answer = [&](Size size, const auto& content) {
    return socket.write_all(&size, sizeof size) && socket.write_all(content.data(), content.size());
  };
  try {
    const Image image = to_image(read_raster(format, read_all(socket)));
    return answer(image.size, image.rgb);
  } catch (const std::bad_alloc&) {
    return answer({}, fmt::format("the {} image takes over {} GiB to decode; shrink it, or save it as a JPEG", format,
                                  max_decoding_memory >> 30));
  } catch (...) {
    return answer({}, current_error().message);
  }
}

}  // namespace
}  // namespace backlot::codecs

int main(int argc, char** argv) {
  if (argc != 2 || std::string_view{argv[1]}.starts_with('-')) {
    std::fputs("backlot-image is started by `backlot serve`; see `backlot --help`\n", stderr);
    return 2;
  }
  backlot::limit_decoder(backlot::codecs::max_decoding_memory, backlot::codecs::max_decoding_time);
  return backlot::codecs::serve(argv[1]) ? 0 : 1;
}
