#include "workers/models/ltx2/guidance.hpp"

namespace backlot::ltx2 {

Guidance Guidance::of(const Parameters& parameters, const std::string& prefix) {
  const auto number = [&](const char* name, double otherwise) {
    return parameters.number(prefix + name).value_or(otherwise);
  };
  return {number("guidance_scale", 1) - 1, number("stg_scale", 0), number("modality_scale", 1) - 1,
          number("guidance_rescale", 0)};
}

// It works on the estimates of the clean rows, x − σ·v.
Tensor Guidance::velocity(const Tensor& latents, float sigma, const Runs& runs) const {
  if (negative == 0 && blind == 0 && apart == 0) return runs.plain;
  const Tensor plain = latents - sigma * runs.plain;
  Tensor steered = plain.clone();
  for (const auto& [weight, run] : {std::pair{negative, runs.negative}, {blind, runs.blind}, {apart, runs.apart}}) {
    if (weight != 0) steered.add_(run - runs.plain, weight * sigma);
  }
  steered.mul_(rescale * plain.std() / steered.std() + (1 - rescale));
  return (latents - steered) / sigma;
}

}  // namespace backlot::ltx2
