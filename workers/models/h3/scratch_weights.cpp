#include "workers/models/h3/scratch_weights.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/descriptor.hpp"

namespace backlot::h3 {

ScratchWeights::ScratchWeights(const std::filesystem::path& name)
    : folder_{std::filesystem::temp_directory_path() / ("backlot-bench-" + random_hex(8))}, path_{folder_ / name} {
  std::filesystem::create_directories(path_.parent_path());
  file_.open(path_, std::ios::binary);
  file_.seekp(data_start);
}

ScratchWeights::~ScratchWeights() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void ScratchWeights::add(const std::string& name, const Tensor& weight) {
  const Tensor stored = weight.to(at::kCPU, at::kBFloat16);
  const auto size = static_cast<std::int64_t>(stored.nbytes());
  header_[name] = {{"dtype", "BF16"}, {"shape", weight.sizes().vec()}, {"data_offsets", {bytes_, bytes_ + size}}};
  bytes_ += size;
  file_.write(static_cast<const char*>(stored.const_data_ptr()), size);
  require_written();
}

std::filesystem::path ScratchWeights::finish() {
  std::string text = to_text(header_);
  const std::int64_t room = data_start - sizeof room;
  invariant(std::ssize(text) <= room, "the header fits before the weights");
  text.resize(room, ' ');
  file_.seekp(0).write(reinterpret_cast<const char*>(&room), sizeof room) << text;
  file_.close();
  require_written();
  // Otherwise the kernel would write the file out while loading is timed.
  ::fdatasync(Descriptor{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)}.get());
  return path_;
}

void ScratchWeights::require_written() const {
  if (file_) return;
  throw_errno(Blame::group, errc::disk_full, fmt::format("writing {} (TMPDIR chooses the folder)", path_.string()));
}

}  // namespace backlot::h3
