#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "scheduler/base/error.hpp"
#include "scheduler/job/format.hpp"

namespace backlot {

/// Writes a clip's master: its frames and its sound without loss, in Matroska, for assemble() to read.
/// Its input, its errors and what it leaves behind are as Mp4Encoder describes. The sound may be a little shorter or
/// longer than the picture, and is kept as it is.
class MasterWriter {
public:
  MasterWriter(std::filesystem::path path, Size size, MediaFormat format);
  ~MasterWriter();

  void add_audio(std::span<const float> samples);
  void add_frames(std::span<const std::uint8_t> pixels);
  void finish();

private:
  class Pipeline;

  std::unique_ptr<Pipeline> pipeline_;
  Error refusal_{Blame::group, errc::encoder_failed, "the master is already finished"};  ///< Once there is no pipeline.
};

}  // namespace backlot
