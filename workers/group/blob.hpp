#pragma once

#include <cstddef>
#include <deque>
#include <future>
#include <memory>
#include <span>
#include <string_view>

#include "scheduler/base/descriptor.hpp"

namespace backlot {

/// Immutable bytes in shared memory, which travel between processes as a descriptor. They have no name in any file
/// system, so no crash can leak them, and they outlive the process that made them. Copies share the bytes.
class Blob {
public:
  Blob() = default;
  static Blob copy_of(std::span<const std::byte> bytes);
  static Blob copy_of(std::string_view text) { return copy_of(std::as_bytes(std::span{text})); }
  /// To be filled, and then adopted.
  static Descriptor empty_file();
  static Blob adopt(Descriptor file);

  explicit operator bool() const { return memory_ != nullptr; }
  int fd() const;
  std::span<const std::byte> bytes() const;

  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  std::string_view text() const { return {as<char>().data(), bytes().size()}; }

private:
  struct Memory;
  std::shared_ptr<const Memory> memory_;
};

/// Makes blobs of similar sizes in memory that another thread has already taken from the kernel. Fresh pages cost
/// several times the copy, and a GPU waits while a clip's last frames are handed over.
class BlobSeries {
public:
  Blob copy_of(std::span<const std::byte> bytes);

private:
  std::deque<std::future<Descriptor>> spares_;
};

}  // namespace backlot
