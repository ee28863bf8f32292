#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "scheduler/base/descriptor.hpp"

namespace backlot {

/// Bytes that may be too many to hold, such as an upload: in memory, or a part of an open file. They never change, and
/// copies share them. Any thread may read them. A read that fails throws a Failure.
class Content {
public:
  Content() = default;
  explicit Content(std::string bytes);
  /// All of the file as it is now.
  explicit Content(Descriptor file);
  static Content of_file(const std::filesystem::path& path);

  std::int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  /// These two are cut to what there is.
  Content part(std::int64_t first, std::int64_t count = INT64_MAX) const;
  std::string read(std::int64_t first = 0, std::int64_t count = INT64_MAX) const;

  void for_each_block(const std::function<void(std::string_view)>& take) const;
  /// Where `mark` next begins, or -1.
  std::int64_t find(std::string_view mark, std::int64_t from) const;
  std::string sha256() const;

  /// For another process, which reads size() bytes from offset() on. Bytes in memory are written to a file first.
  Content in_file() const;
  int fd() const { return file_->get(); }
  std::int64_t offset() const { return offset_; }

private:
  std::shared_ptr<const std::string> memory_;
  std::shared_ptr<const Descriptor> file_;
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
};

/// A new file in TMPDIR. It has no name, so no crash leaves it behind.
Descriptor unnamed_file();

/// Collects a Content, and holds no more than a block of it in memory. A full disk is a Failure, "disk_full".
class Spool {
public:
  static constexpr std::size_t block_bytes = 256 << 10;

  Spool() = default;
  /// Into that empty file, and not one in TMPDIR.
  explicit Spool(Descriptor file) : file_{std::move(file)} {}

  void add(std::string_view bytes);
  std::int64_t size() const { return size_; }
  Content finish() &&;

private:
  void flush();

  std::string pending_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

}  // namespace backlot
