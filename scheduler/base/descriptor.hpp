#pragma once

#include <utility>

#include <unistd.h>

namespace backlot {

/// Owns a file descriptor.
class Descriptor {
public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_{fd} {}
  Descriptor(Descriptor&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  /// False, with errno set, if not every byte could be written.
  [[nodiscard]] bool write_all(const void* data, std::size_t size) const {
    for (const char* rest = static_cast<const char*>(data); size > 0;) {
      const ssize_t written = ::write(fd_, rest, size);
      if (written < 0) return false;
      rest += written;
      size -= written;
    }
    return true;
  }

private:
  int fd_ = -1;
};

}  // namespace backlot
