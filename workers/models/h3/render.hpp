#pragma once

#include <optional>

#include "workers/contract/backend.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::h3 {

/// One clip on one rank, in the order and with the promises of GenerationBackend::render.
///
/// On a GPU the host stays a stage behind: it hands over a resume point while the next step runs, and the sound or
/// frames while the next tiles decode.
class Render {
public:
  /// Goes on after `step` finished steps.
  Render(Model& model, const ClipSpec& spec, Solver solver, int step, RenderListener& listener);
  /// Begins with the request's noise.
  Render(Model& model, const ClipSpec& spec, RenderListener& listener);

  RenderOutcome run(const PromptTokens& tokenized, InputBytes inputs, const Schedule& schedule,
                    const Denoiser& denoiser);

  /// The second half of run(), for latents that are finished. A benchmark times the sound apart.
  enum class Sound { decoded, skipped };
  RenderOutcome decode(Sound sound);

private:
  /// Sound or frames on their way to the host. Only rank 0 has any.
  struct Media {
    tensor::Download values;
    tensor::Download non_finite;
    std::optional<tensor::Download> last_frame;
  };

  RenderOutcome denoise(const PromptTokens& tokenized, InputBytes inputs, const Schedule& schedule,
                        const Denoiser& denoiser);
  void begin_resume_point();
  void deliver_resume_point();

  std::optional<Media> queue_audio() const;
  std::optional<Media> queue_frames(ClipDecoder& clip) const;
  std::vector<std::optional<Media>> queue_round(ClipDecoder& clip) const;

  bool on_any_rank(bool mine) const;
  void require_finite(bool finite, std::string_view what) const;

  Model* model_;
  ClipSpec spec_;
  RenderListener* listener_;
  std::future<Latents> noise_;  ///< Until the first step needs it.
  Solver solver_;
  int step_;
  int saved_step_;
  std::optional<tensor::Download> resume_point_;
};

}  // namespace backlot::h3
