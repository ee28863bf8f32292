#pragma once

#include <future>

#include "workers/models/h3/audio_decoder.hpp"
#include "workers/models/h3/dit.hpp"
#include "workers/models/h3/inputs.hpp"
#include "workers/models/h3/machine_info.hpp"
#include "workers/models/h3/memory.hpp"
#include "workers/models/h3/solver.hpp"
#include "workers/models/h3/sources.hpp"
#include "workers/models/h3/text_encoder.hpp"
#include "workers/models/h3/video_decoder.hpp"

namespace backlot::h3 {

/// What FL2VA and Ref2VA do not share.
struct Partition {
  Partition(const ModelConfig& config, const Sources& sources, const tensor::Group& group,
            const Precisions& precisions);

  AdaLn ada_ln;
  Dit dit;
  std::optional<ReferenceEncoders> encoders;
};

/// The DiT that a render runs: the partition's own, or that with a request's LoRAs.
struct Denoiser {
  Dit dit;
  tensor::Updates updates;
};

/// What has been encoded lately, by digest. It is kept on the host, since three photos take a gigabyte.
struct Encoded {
  tensor::LruCache<std::string, Tensor> prompts{std::int64_t{1} << 30};
  tensor::LruCache<std::string, ImageFeatures> features{std::int64_t{3} << 30};
  tensor::LruCache<std::string, InputLatents> latents{std::int64_t{1} << 29};
};

/// One rank's share of the whole model. Its parts refer to its group, so it stays where it was made.
struct Model {
  Model(const ModelConfig& sizes, const Sources& sources, tensor::Group ranks, const Precisions& chosen);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// Chooses kernels, opens the rank's device, joins its group and loads.
  static std::unique_ptr<Model> load(const Plan& plan, const EngineOptions& options, const Placement& placement);
  /// In place of a model that has been freed.
  static std::unique_ptr<Model> load(const Plan& plan, tensor::Group group);

  /// Whether `other` differs in its partition alone from the plan that this was `loaded` by.
  bool can_turn(const Plan& loaded, const Plan& other) const;
  /// Frees the partition, and loads that plan's.
  void turn_to(const Plan& plan);

  /// Throws unless the kernels that this model uses agree with their plain forms on this rank's device.
  void check_kernels() const;

  /// On rank 0, unless it has been done.
  void fit_previewer(const Plan& plan);
  /// Of the video's rows, on rank 0.
  Tensor preview(const Tensor& rows, const ClipSpec& spec) const;

  WorkingMemory working_memory() const;
  Denoiser denoiser() const { return {partition->dit}; }

  /// The start of a render. It is drawn on the CPU, so a seed means the same noise here as in the reference.
  Latents noise(const ClipSpec& spec) const { return start_noise(spec).get(); }
  /// The same. For a GPU, a thread draws it while the prompt is encoded, and get() uploads it.
  std::future<Latents> start_noise(const ClipSpec& spec) const;

  // These three keep their results for next time, and return them on the host.
  InputLatents latents_of(const InputMedia& input);
  ImageFeatures features_of(const InputMedia& input);
  Tensor refined_text(const PromptTokens& tokenized, const std::vector<InputMedia>& inputs, const Denoiser& denoiser);

  /// For each of the sequence's input parts. Pictures get their trace of noise.
  std::vector<Tensor> input_rows(const ClipSpec& spec, const std::vector<InputMedia>& inputs);

  /// Encodes the prompt and the inputs, and looks up the schedule.
  Dit::Conditioning condition(const ClipSpec& spec, const PromptTokens& tokenized, InputBytes inputs,
                              const Schedule& schedule, const Denoiser& denoiser,
                              Dit::Attention attention = Dit::Attention::as_trained);

  ModelConfig config;
  tensor::Group group;
  Precisions precisions;
  VisionTower vision;
  VideoEncoder image_encoder;
  std::unique_ptr<Partition> partition;
  VideoDecoder video;
  AudioDecoder audio;
  TextEncoder text;  ///< Last, since it gets what memory the others leave. The vision tower gets the rest.
  std::string text_digest;
  std::string media_digest;  ///< Of the weights that `image_encoder`, `video` and `audio` have.
  std::string fingerprint;
  tensor::KernelFacts kernels;
  Encoded encoded;
  std::optional<tensor::Previewer> previewer;
};

/// The DiT's rows as its decoders take them: [channel, frame, y, x] and [left and right, channel, time].
Tensor video_of(const Latents& latents, const LatentShape& shape);
Tensor audio_of(const Latents& latents);

}  // namespace backlot::h3
