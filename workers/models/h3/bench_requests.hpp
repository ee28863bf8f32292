#pragma once

#include "workers/models/h3/bench.hpp"
#include "workers/models/h3/loras.hpp"
#include "workers/models/h3/scratch_weights.hpp"

/// Random stand-ins for what a benchmark's requests bring.
namespace backlot::h3 {

struct RandomRequest {
  ClipSpec spec;
  std::vector<std::uint8_t> inputs;
  PromptTokens tokenized;  ///< With the blocks of its references, but not their labels.

  RandomRequest(const Workload& workload, const Plan& plan, int prompt_tokens);
};

/// On every projection of every block, AdaLN's too.
class RandomLora {
public:
  RandomLora(const Model& model, const Plan& plan, int rank);

  /// At another scale each time, so that it never comes from a cache.
  Denoiser load(const Schedule& schedule);

private:
  ClipSpec spec_;
  ScratchWeights file_;
  LoraCache cache_;
};

}  // namespace backlot::h3
