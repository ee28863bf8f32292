#include "workers/media/image/image_process.hpp"

#include <array>
#include <cerrno>

#include <fmt/core.h>
#include <sys/socket.h>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/error.hpp"
#include "workers/group/process.hpp"
#include "workers/media/image/raster.hpp"

namespace backlot::codecs {
namespace {

/// The message names no path, since a client reads it.
[[noreturn]] void fail_to_start(std::string_view format) {
  throw Failure{
      Blame::group, errc::decoder_missing,
      fmt::format("the server cannot start backlot-image, which reads {} images; send a PNG, JPEG or WebP, or "
                  "have its operator see that it lies beside backlot and that `ldd` finds its libraries",
                  format)};
}

class Decoder {
public:
  Decoder(const std::vector<std::string>& command, std::string_view format, std::chrono::seconds time_limit)
      : format_{format}, time_limit_{time_limit} {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start(format);
    socket_ = Descriptor{ends[0]};
    const Descriptor other_end{ends[1]};
    // It is silent while it decodes, so the limit on one wait is the limit on that.
    const timeval limit{.tv_sec = time_limit.count()};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) ::setsockopt(ends[0], SOL_SOCKET, option, &limit, sizeof limit);
    try {
      process_.emplace(command, std::vector{other_end.get()});
    } catch (const Failure&) {
      fail_to_start(format);
    }
  }

  void send(std::string_view bytes) {
    while (!bytes.empty()) {
      bytes.remove_prefix(checked(TEMP_FAILURE_RETRY(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL))));
    }
    ::shutdown(socket_.get(), SHUT_WR);
  }

  /// Less than `size` only at the end.
  std::size_t receive_up_to(void* room, std::size_t size) {
    std::size_t filled = 0;
    for (std::size_t count = 1; count > 0 && filled < size; filled += count) {
      count = checked(TEMP_FAILURE_RETRY(::recv(socket_.get(), static_cast<char*>(room) + filled, size - filled, 0)));
    }
    return filled;
  }

  void receive(void* room, std::size_t size) {
    if (receive_up_to(room, size) < size) report_end();
  }

private:
  std::size_t checked(ssize_t count) {
    if (count >= 0) return count;
    if (errno == EAGAIN) refuse(fmt::format("took over {} s", time_limit_.count()));
    report_end();
  }

  [[noreturn]] void report_end() {
    const std::string end = process_.value().wait();
    // The loader's status for a library that is missing.
    if (end.ends_with("status 127")) fail_to_start(format_);
    refuse(end);
  }

  [[noreturn]] void refuse(std::string_view end) const {
    refuse_image(
        fmt::format("the {} image could not be read (its decoder {}); save it as a JPEG or PNG", format_, end));
  }

  std::string_view format_;
  std::chrono::seconds time_limit_;
  Descriptor socket_;
  std::optional<Process> process_;
};

}  // namespace

Image decode_in_process(const std::vector<std::string>& command, std::string_view format, std::string_view bytes,
                        std::chrono::seconds time_limit) {
  Decoder decoder{command, format, time_limit};
  decoder.send(bytes);
  Size size;
  decoder.receive(&size, sizeof size);
  if (size == Size{}) {
    std::array<char, 1024> reason{};
    refuse_image({reason.data(), decoder.receive_up_to(reason.data(), reason.size())});
  }
  Image image{size, Raster::blank(size.width, size.height, {}).pixels};
  decoder.receive(image.rgb.data(), image.rgb.size());
  return image;
}

}  // namespace backlot::codecs
