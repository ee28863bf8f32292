#pragma once

#include <vector>

#include "workers/engine/merge.hpp"

namespace backlot::tensor {

/// A module's view of what some adapters, one on top of another, add to a loaded model. Its weights stay as they are.
/// The default changes nothing.
class Updates {
public:
  /// Reads a parameter as the model was loaded from it. It is called only for one that an adapter replaces.
  using Base = std::function<Tensor(const std::string& name, at::IntArrayRef shape)>;
  /// A Base that opens its source when it is first called.
  static Base from(std::function<std::unique_ptr<WeightSource>()> open);

  Updates() = default;
  Updates(std::vector<Adapter> adapters, std::string digest, Base base, at::Device device);

  Updates operator/(std::string_view name) const;
  Updates operator/(std::int64_t index) const { return *this / std::to_string(index); }

  /// Empty if there are no adapters.
  const std::string& digest() const { return stack_->digest; }
  /// Whether any parameter changes that has `piece` in its name.
  bool change(std::string_view piece) const;

  /// What a parameter gains, in float32 on the device. Undefined if it stays as it is.
  SideUpdate side(at::IntArrayRef shape, std::string_view name = "weight") const;
  /// For a small one. The sum is in float32 if the value's own type would lose the update.
  Tensor added_to(const Tensor& value, std::string_view name) const;

private:
  struct Stack {
    std::vector<Adapter> adapters;
    std::string digest;
    Base base;
    at::Device device = at::kCPU;
  };

  std::shared_ptr<const Stack> stack_ = std::make_shared<Stack>(Stack{{}, {}, {}, at::kCPU});
  std::string prefix_;
};

/// value + update in the value's type. In bf16 a fixed pattern rounds each sum up or down, by how near it lies to
/// either, since rounding to the nearest would give back the value for every small update.
Tensor fairly_rounded_sum(const Tensor& value, const Tensor& update);

}  // namespace backlot::tensor
