#pragma once

#include "scheduler/models/family.hpp"
#include "workers/tensor/operand.hpp"

namespace backlot::tensor {

/// fp8 and int8 are bf16, but for the products in the DiT's blocks. Its other layers are more sensitive, and too
/// small to matter.
enum class Precision { float32, bf16, fp8, int8 };

const char* name_of(Precision precision);

struct Precisions {
  Precision model = Precision::float32;
  bool int8_attention = false;  ///< In the DiT's blocks.
  bool int8_decoder = false;    ///< For the products in the video decoder's blocks.

  /// Throws the group's Failure for a value that it does not know.
  static Precisions of(const ModelFamily& family, const Parameters& parameters, bool on_gpu);

  /// Of the encoders of the prompt, and the DiT.
  at::ScalarType type() const { return model == Precision::float32 ? at::kFloat : at::kBFloat16; }
  /// Of the DiT's residual stream. In bf16 its rounding would add about a tenth to INT8's error.
  at::ScalarType stream_type() const { return model == Precision::int8 ? at::kFloat : type(); }
  Rounding dit_rounding() const;
  Rounding decoder_rounding() const { return int8_decoder ? Rounding::int8 : Rounding::none; }

  /// The same with nothing in 8 bits.
  Precisions widened() const { return {model == Precision::float32 ? model : Precision::bf16}; }

  /// What decides the latents, for a fingerprint. Stored resume points have these spellings.
  std::string arithmetic() const;
  /// For people: "bf16, int8 attention".
  std::string described() const;

  bool operator==(const Precisions&) const = default;
};

}  // namespace backlot::tensor
