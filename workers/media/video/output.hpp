#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace backlot {

/// Where an encoder's bytes go. Every call names its offset, so there is no seek that could fail.
/// Errors are Failures. Destroying an output that was not committed discards it.
class MediaOutput {
public:
  virtual ~MediaOutput() = default;

  virtual void write(std::int64_t offset, std::span<const std::uint8_t> bytes) = 0;

  /// Reads back what was written, and returns the count: 0 only at the end.
  virtual std::size_t read(std::int64_t offset, std::span<std::uint8_t> bytes) = 0;

  virtual void commit() = 0;
};

/// Creates a file, or empties it. A lack of space is the group's "disk_full"; any other error is "encoder_failed".
std::unique_ptr<MediaOutput> file_output(std::filesystem::path path);

/// Writes into `bytes`, which must outlive the output.
std::unique_ptr<MediaOutput> memory_output(std::vector<std::uint8_t>& bytes);

/// Throws what a file output throws when a system call has failed with `errno`.
[[noreturn]] void throw_output_error(std::string_view doing);

}  // namespace backlot
