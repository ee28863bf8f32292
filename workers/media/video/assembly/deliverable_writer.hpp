#pragma once

#include "workers/media/video/assembly.hpp"
#include "workers/media/video/assembly/recipe.hpp"
#include "workers/media/video/assembly/scaler.hpp"

namespace backlot {

/// Encodes one of an assembly's outputs, from picture and sound that come side by side. For one thread at a time.
/// Destroying it before finish() removes the file.
class DeliverableWriter {
public:
  DeliverableWriter(const Assembly& assembly, const AssemblyOutput& output);

  int sample_rate() const { return audio_.codec().sample_rate; }

  /// Only a WAV may be given no picture. The sound is interleaved.
  void add(const AVFrame* picture, std::span<const float> sound);
  void finish();

private:
  DeliverableWriter(const Assembly& assembly, const AssemblyOutput& output, const Recipe& recipe);

  std::unique_ptr<PictureEncoder> video_;
  std::unique_ptr<Scaler> scaler_;
  SoundEncoder audio_;
  Muxer muxer_;
  PacketSink write_video_ = [this](AVPacket& packet) { muxer_.write(video_->codec(), packet); };
  PacketSink write_audio_ = [this](AVPacket& packet) { muxer_.write(audio_.codec(), packet); };
};

}  // namespace backlot
