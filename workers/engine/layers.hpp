#pragma once

#include <functional>
#include <vector>

#include "workers/engine/updates.hpp"
#include "workers/tensor/attention.hpp"
#include "workers/tensor/float8.hpp"
#include "workers/tensor/int8.hpp"

namespace backlot::tensor {

enum class Bias { no, yes };

struct Linear {
  Tensor weight;       ///< [out, in]
  Tensor bias;         ///< [out], or undefined.
  Tensor scales;       ///< Of a weight in 8 bits.
  SideUpdate side;     ///< Its `down` is rounded like the weight, and its `up` is in the type of the results.
  Tensor side_scales;  ///< Of a `down` in 8 bits.
  at::ScalarType result_type = at::kBFloat16;  ///< With a weight in 8 bits.

  using Cut = std::function<Tensor(const Tensor&)>;

  static Linear load(const Weights& weights, std::int64_t in, std::int64_t out, Bias bias);
  /// For a layer that round_to() is to finish. A weight for INT8 is rounded once: it comes in float32, or with its
  /// scales if it was stored in INT8.
  static Linear load_for(Rounding rounding, const Weights& weights, std::int64_t in, std::int64_t out, Bias bias);
  /// One layer with the outputs of all, in turn. They have one shape, and all or none a bias.
  static Linear joined(const std::vector<Linear>& layers);

  /// With the outputs that `cut` takes along axis 0, or the inputs that it takes along axis 1. Not after
  /// round_to(). Of a weight in INT8, it must take whole runs of inputs.
  Linear with_outputs(const Cut& cut) const;
  Linear with_inputs(const Cut& cut) const;

  /// Shares the weight, and has `more` on its side, which is in float32.
  Linear plus(const SideUpdate& more) const;
  /// The same for what the updates do to its weight and its bias.
  Linear plus(const Updates& updates) const;

  /// e4m3 is for results in bf16. INT8 is for a layer in float32, which has no side yet: its weights do not lie on
  /// INT8's steps, so however small a merged update is, rounding keeps it on average. One that load_for() found in
  /// INT8 keeps its integers, and may have a side.
  void round_to(Rounding rounding, at::ScalarType results);
  Rounding rounding() const { return Operand{weight, scales}.rounding(); }

  Tensor operator()(const Tensor& x) const;
  /// x may be in 8 bits only if the weight is.
  Tensor of(const Operand& x) const;
  void add_to(const Tensor& sum, const Operand& x) const;
};

/// One side with the outputs of all, in turn. Each is for a weight of the shape, type and device of `like`.
SideUpdate joined_sides(const std::vector<SideUpdate>& sides, const Tensor& like);

/// down(value ⊙ silu(gate)), where [value | gate] = up(x).
struct FeedForward {
  Linear up;
  Linear down;

  Tensor operator()(const Operand& x) const;
};

/// down(gelu(up(x)))
struct GeluFeedForward {
  Linear up;
  Linear down;

  Tensor operator()(const Operand& x) const;
};

/// position ⊗ ω for each axis of `positions` [rows, axes], side by side, where ωj = theta^(−j/count). In float32.
Tensor angles(const Tensor& positions, std::int64_t count, double theta);

/// A transformer's residual stream. An addition waits for the norm that follows it, so that one kernel does both.
class Residual {
public:
  /// Takes over x [rows, width]. Branches come and go in `type`; `classes` picks each row's gate and modulation.
  Residual(Tensor x, at::ScalarType type, Tensor classes = {})
      : x_{std::move(x)}, type_{type}, classes_{std::move(classes)} {}

  void add(Tensor branch, Tensor gate = {});
  Tensor norm(const RmsNorm& norm, const Modulation& modulation = {});
  /// The norm, for the products that follow it.
  Operand operand(const RmsNorm& norm, const Modulation& modulation = {}, Rounding rounding = Rounding::none);
  const Tensor& value();

private:
  Tensor x_;
  at::ScalarType type_;
  Tensor classes_;
  Update pending_;
};

}  // namespace backlot::tensor
