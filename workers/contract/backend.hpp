#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "scheduler/job/capabilities.hpp"
#include "scheduler/job/clip.hpp"
#include "scheduler/job/work.hpp"
#include "workers/contract/inputs.hpp"
#include "workers/contract/options.hpp"

namespace backlot {

/// What a render tells its caller, and asks of it. All calls come from the thread that called render(), and the spans
/// last only for the call. Media, previews and resume points go to rank 0's listener alone.
///
/// A skipped step needs what the run before it left, so no stop or resume point comes between the two.
class RenderListener {
public:
  virtual ~RenderListener() = default;

  /// Asked on every rank, before each step and each chunk of frames. If any rank says yes, all stop at that point.
  virtual bool should_stop() = 0;

  /// On every rank, when transformer run number `step` (from 1) has finished, not merely been queued.
  virtual void step_finished(int step) = 0;

  /// The same on every rank. Unless it is 0, the render stops at the first point where it can once this step has
  /// finished, even if only decoding is left. A preview and then a resume point come first, whatever else is asked.
  virtual int pause_after_step() { return 0; }

  /// Asked on rank 0 after each step, even before a skipped one. After a yes, all until preview() is the preview's
  /// cost.
  virtual bool wants_preview() { return false; }
  /// The clean clip as `step` estimates it: small frames of 8-bit RGB, evenly spaced, in the delivered shape.
  virtual void preview(int /*step*/, Size /*size*/, std::span<const std::uint8_t> /*pixels*/) {}

  /// Asked after each step. Whatever the answer, a resume point also follows the last step, and a stop that comes after
  /// steps which no resume point holds yet.
  virtual bool wants_resume_point() = 0;

  /// All that render() needs to go on after `step`. It holds only finite values.
  virtual void resume_point(int step, std::span<const std::byte> state) = 0;

  /// The whole sound, once, before any frame: one channel after another, the left first, in [-1, 1].
  virtual void audio(std::span<const float> samples) = 0;

  /// The next few whole frames, at the spec's size. This blocks while the encoder is behind.
  virtual void frames(std::span<const std::uint8_t> pixels) = 0;

  /// If wanted, the bytes of the input from which another clip can go on. They precede the last chunk.
  virtual bool wants_tail() { return false; }
  virtual void tail(InputBytes /*bytes*/) {}
};

/// Whether a render that has just finished `step` pauses there.
inline bool pauses_after(int step, const Work& work, RenderListener& listener) {
  const int wanted = listener.pause_after_step();
  return wanted > 0 && step >= wanted && !work.skips(step);
}

enum class RenderOutcome { finished, stopped };

/// One rank's share of a loaded, warmed-up model. The ranks of a group make the same calls in the same order.
class GenerationBackend {
public:
  virtual ~GenerationBackend() = default;

  virtual Capabilities capabilities() const = 0;

  /// For operators: "cpu" or "cuda:2".
  virtual std::string device() const = 0;

  /// Facts that the load measured, which join those of the rank's setup. They may differ from one load to the next. A
  /// name that ends in "_warning" is logged as one.
  virtual std::map<std::string, std::string> measured() const { return {}; }

  /// Makes one clip. The same spec gives the same clip, and so does going on from `resume`, a resume point of that spec
  /// under the same fingerprint (empty: start from noise). A resume point holds nothing of the inputs, so they come
  /// each time. The caller has checked them against the spec's digests.
  ///
  /// Throws a Failure. After one that blames the request, or has the code "non_finite_output", every rank has thrown
  /// the same and the backend can be used again. After any other the process must be replaced.
  virtual RenderOutcome render(const ClipSpec& spec, InputBytes inputs, std::span<const std::byte> resume,
                               RenderListener& listener) = 0;

  /// Becomes what a load with these options would give, and keeps the parts that the two have in common. They differ
  /// from the last in nothing but the model's transformer and how it is sampled. After a Failure the process must be
  /// replaced.
  virtual void turn_to(const EngineOptions& options) = 0;
};

}  // namespace backlot
