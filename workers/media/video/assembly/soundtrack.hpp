#pragma once

#include <span>
#include <vector>

#include "workers/media/video/assembly.hpp"

namespace backlot {

/// The sum of a film's layers at editing_sample_rate. It lies in one temporary file, however many they are.
class Soundtrack {
public:
  /// Decodes the layers, one at a time, for a film of `length` samples. It calls `on_wait` often.
  Soundtrack(const std::vector<SoundLayer>& layers, int channels, std::int64_t length,
             const std::function<void()>& on_wait);

  /// Lays it over, or in place of, the film's own interleaved samples from `start` on.
  void lay_over(std::span<float> own, std::int64_t start) const;

  const std::vector<Warning>& warnings() const { return warnings_; }

private:
  struct Stretch {
    std::int64_t start;
    std::int64_t end;
  };

  void add(const SoundLayer& layer, std::size_t index, const std::function<void()>& on_wait);
  void add_to_sum(const SoundLayer& layer, const Content& decoded, Stretch stretch,
                  const std::function<void()>& on_wait);
  void merge_replaced();

  int channels_;
  std::int64_t length_;
  Descriptor sum_;
  std::vector<Stretch> replaced_;  ///< Where the film's own sound is silent.
  std::vector<Warning> warnings_;
};

}  // namespace backlot
