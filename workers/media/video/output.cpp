#include "workers/media/video/output.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

class FileOutput final : public MediaOutput {
public:
  explicit FileOutput(std::filesystem::path path)
      : path_{std::move(path)}, file_{::open(path_.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)} {
    if (file_ < 0) fail("creating ");
  }
  FileOutput(const FileOutput&) = delete;
  FileOutput& operator=(const FileOutput&) = delete;

  ~FileOutput() override {
    if (file_ >= 0) ::close(file_);
    std::error_code ignored;
    if (!committed_ && std::filesystem::is_regular_file(path_, ignored)) std::filesystem::remove(path_, ignored);
  }

  void write(std::int64_t offset, std::span<const std::uint8_t> bytes) override {
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(::pwrite(file_, bytes.data(), bytes.size(), offset));
      if (written < 0) fail("writing ");
      bytes = bytes.subspan(written);
      offset += written;
    }
  }

  std::size_t read(std::int64_t offset, std::span<std::uint8_t> bytes) override {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(file_, bytes.data(), bytes.size(), offset));
    if (count < 0) fail("reading ");
    return count;
  }

  void commit() override {
    if (::close(std::exchange(file_, -1)) != 0) fail("closing ");
    committed_ = true;
  }

private:
  [[noreturn]] void fail(const char* doing) const { throw_output_error(doing + path_.string()); }

  std::filesystem::path path_;
  int file_;
  bool committed_ = false;
};

class MemoryOutput final : public MediaOutput {
public:
  explicit MemoryOutput(std::vector<std::uint8_t>& bytes) : content_{bytes} {}

  void write(std::int64_t offset, std::span<const std::uint8_t> bytes) override {
    content_.resize(std::max<std::size_t>(content_.size(), offset + bytes.size()));
    std::ranges::copy(bytes, content_.begin() + offset);
  }

  std::size_t read(std::int64_t offset, std::span<std::uint8_t> bytes) override {
    const auto count = std::clamp<std::int64_t>(std::ssize(content_) - offset, 0, std::ssize(bytes));
    if (count > 0) std::copy_n(content_.begin() + offset, count, bytes.begin());
    return count;
  }

  void commit() override {}

private:
  std::vector<std::uint8_t>& content_;
};

}  // namespace

std::unique_ptr<MediaOutput> file_output(std::filesystem::path path) {
  return std::make_unique<FileOutput>(std::move(path));
}

std::unique_ptr<MediaOutput> memory_output(std::vector<std::uint8_t>& bytes) {
  return std::make_unique<MemoryOutput>(bytes);
}

void throw_output_error(std::string_view doing) {
  const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  throw_errno(Blame::group, full ? errc::disk_full : errc::encoder_failed, doing);
}

}  // namespace backlot
