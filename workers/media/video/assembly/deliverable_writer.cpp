#include "workers/media/video/assembly/deliverable_writer.hpp"

namespace backlot {
namespace {

MediaFormat format_delivered(const Assembly& assembly, const Deliverable& deliverable) {
  MediaFormat format = assembly.format;
  format.sample_rate =
      deliverable == Deliverable{} ? assembled_sample_rate(format, !assembly.layers.empty()) : editing_sample_rate;
  return format;
}

std::unique_ptr<PictureEncoder> picture_encoder(const Assembly& assembly, Size size, const Recipe& recipe) {
  if (!recipe.picture) return nullptr;
  return std::make_unique<PictureEncoder>(size == Size{} ? assembly.size : size, assembly.format.fps, *recipe.picture);
}

}  // namespace

DeliverableWriter::DeliverableWriter(const Assembly& assembly, const AssemblyOutput& output)
    : DeliverableWriter{assembly, output, recipe_for(output.deliverable.format, assembly.h264)} {}

DeliverableWriter::DeliverableWriter(const Assembly& assembly, const AssemblyOutput& output, const Recipe& recipe)
    : video_{picture_encoder(assembly, output.deliverable.size, recipe)},
      scaler_{video_ ? std::make_unique<Scaler>(assembly.size, video_->codec()) : nullptr},
      audio_{format_delivered(assembly, output.deliverable), recipe.sound},
      muxer_{file_output(output.path), video_ ? &video_->codec() : nullptr, audio_.codec(), assembly.tags,
             recipe.layout} {}

void DeliverableWriter::add(const AVFrame* picture, std::span<const float> sound) {
  audio_.encode_interleaved(sound, write_audio_);
  if (video_) video_->encode(*scaler_->scale(*picture), write_video_);
}

void DeliverableWriter::finish() {
  audio_.finish(write_audio_);
  if (video_) video_->finish(write_video_);
  muxer_.finish();
}

}  // namespace backlot
