#pragma once

#include <memory>
#include <span>
#include <vector>

struct SwrContext;

namespace backlot {

/// Resamples a stream of interleaved floats, and does not delay it. Between equal rates it changes nothing.
class RateConverter {
public:
  RateConverter(int from, int to, int channels);

  /// Holds back the last few samples, until it knows what follows them.
  std::vector<float> convert(std::span<const float> samples);
  std::vector<float> finish();

private:
  struct Free {
    void operator()(SwrContext* context) const;
  };

  std::vector<float> run(const float* samples, int count);

  int channels_;
  std::unique_ptr<SwrContext, Free> context_;
};

}  // namespace backlot
