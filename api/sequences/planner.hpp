#pragma once

#include "api/prompts/enhancer.hpp"
#include "api/sequences/sequence_order.hpp"
#include "api/videos/shared_inputs.hpp"
#include "storage/jobs/sequence_store.hpp"

namespace backlot {

/// Makes a sequence's plan, one shot after another. It blocks, and throws Failures.
class SequencePlanner {
public:
  enum class Seed { own, shared, any };
  /// For a shot that is to be enhanced, and that the earlier sequence has an enhanced prompt for.
  enum class Wording { earlier, anew };

  /// Without a `size`, the first shot decides it. Shots that `earlier` has are not rendered again.
  SequencePlanner(const Call& call, const ModelFamily& family, int fps, std::optional<Size> size,
                  std::optional<SequenceView> earlier);

  void add_clip(Order order, bool continued, Seed seed, Wording wording = Wording::earlier);
  void add_video(const std::string& id);
  /// One of the earlier sequence's, as it was.
  void add_planned(PlannedShot shot);

  /// What the order leaves out is as in `otherwise`.
  void add_sound(const SoundOrder& sound, const SequencePlan& otherwise = {});

  /// Whether any shot's prompt has yet to be enhanced.
  bool awaits_prompts() const;
  void enhance_prompts(Enhancer& enhancer);

  /// Completes the sequence's own request. It can be submitted for as long as the planner lives.
  void describe(JobRequest& request) const;

  /// Whether a shot of the earlier sequence has its video, or may yet have it.
  bool is_usable(const PlannedShot& shot) const;

private:
  void require_shape(Size size, int fps);
  void link_to_last(PlannedShot& shot);
  void add(PlannedShot shot, Seed seed, Wording wording = Wording::earlier);
  void take_earlier_prompt(PlannedShot& shot) const;
  const PlannedShot* match_for(const PlannedShot& shot, Seed seed) const;
  void warn(const std::vector<Warning>& warnings);
  int frames() const;

  const Call& call_;
  const ModelFamily& family_;
  const std::vector<ModelProfile> profiles_;
  const MediaFormat format_;
  std::optional<Size> size_;
  const std::optional<SequenceView> earlier_;
  SharedInputs inputs_{call_};
  SequencePlan plan_;
  std::vector<Warning> warnings_;
};

}  // namespace backlot
