#include "workers/engine/merge.hpp"

#include <fmt/core.h>

#include "workers/tensor/device.hpp"

namespace backlot::tensor {
namespace {

/// The most that rounding may move a merged weight, as a share of its update. In bf16 that takes an update of about 2%.
constexpr double rounding_allowed = 0.1;

Tensor in_float32(const Tensor& weight, at::Device device) { return upload(weight, device, at::kFloat); }

/// Takes over `weight`, which is in float32, or undefined for a replacement.
Tensor merged(Tensor weight, const Change& change, double strength, at::Device device) {
  if (change.replacement.defined()) return in_float32(change.replacement, device).mul_(strength);
  if (change.up.defined()) {
    weight.addmm_(in_float32(change.up, device), in_float32(change.down, device), 1, strength * change.scale);
  }
  if (change.delta.defined()) weight.add_(in_float32(change.delta, device), strength);
  return weight;
}

std::string digest_of(const std::shared_ptr<const Adapter>& adapter) {
  std::string text = fmt::format("{} {}", adapter->sha256.get(), adapter->strength);
  for (const auto& [name, change] : adapter->changes) text += fmt::format(" {}", change.scale);
  return digest(text);
}

class MergedWeights final : public WeightSource {
public:
  MergedWeights(std::unique_ptr<WeightSource> base, std::shared_ptr<const Adapter> adapter, at::Device device)
      : base_{std::move(base)},
        adapter_{std::move(adapter)},
        device_{device},
        digest_{std::async(std::launch::async, digest_of, adapter_)} {}

  bool has(const std::string& name) override { return change_to(name) != nullptr || base_->has(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, Home home) override {
    const Change* change = change_to(name);
    if (!change) return base_->read(name, shape, home);
    const Tensor base = change->replacement.defined() ? Tensor{} : in_float32(base_->read(name, shape, home), device_);
    return merged(base, *change, adapter_->strength, device_);
  }

  SplitWeight split(const std::string& name, at::IntArrayRef shape, at::ScalarType type) override {
    const bool may_split = !adapter_->always_merged && type != at::kFloat;
    may_have_split_ |= may_split;
    const Change* change = change_to(name);
    if (!change) return base_->split(name, shape, type);
    if (!may_split || (change->replacement.defined() && !base_->has(name))) return {read(name, shape, Home::device)};

    const Tensor base = in_float32(base_->read(name, shape, Home::device), device_);
    const Tensor sum = merged(base.clone(), *change, adapter_->strength, device_);
    const Tensor update = sum - base;
    if (rounding_keeps(update, sum, type)) return {sum};
    const bool low_rank = change->up.defined() && !change->delta.defined();
    return {base, low_rank ? factors_of(*change, adapter_->strength, device_) : SideUpdate{.up = update}};
  }

  Fetch defer(const std::string& name, at::IntArrayRef shape) override {
    const Change* change = change_to(name);
    if (!change) return base_->defer(name, shape);
    const Fetch base = change->replacement.defined() ? Fetch{} : base_->defer(name, shape);
    return [base, change, adapter = adapter_](at::Device device, at::ScalarType type) {
      const bool round_sum = adapter->always_merged;
      const Tensor weight = base ? base(device, round_sum ? at::kFloat : type).to(at::kFloat) : Tensor{};
      return merged(weight, *change, adapter->strength, device).to(round_sum ? type : at::kFloat);
    };
  }

  std::optional<Int8Weight> in_int8(const std::string& name, at::IntArrayRef shape) override {
    const Change* change = change_to(name);
    if (change && change->replacement.defined()) return std::nullopt;
    std::optional<Int8Weight> weight = base_->in_int8(name, shape);
    if (weight && change) weight->side = weight->side + side_of(*change, adapter_->strength, device_);
    return weight;
  }

  std::string fingerprint() const override {
    return base_->fingerprint() + digest_.get() + (may_have_split_ ? " split" : "");
  }

private:
  const Change* change_to(const std::string& name) const {
    const auto found = adapter_->changes.find(name);
    return found == adapter_->changes.end() ? nullptr : &found->second;
  }

  std::unique_ptr<WeightSource> base_;
  std::shared_ptr<const Adapter> adapter_;
  at::Device device_;
  std::shared_future<std::string> digest_;  ///< Gigabytes are hashed while the weights load.
  bool may_have_split_ = false;
};

}  // namespace

SideUpdate factors_of(const Change& change, double strength, at::Device device) {
  return {in_float32(change.down, device), in_float32(change.up, device).mul_(strength * change.scale)};
}

SideUpdate side_of(const Change& change, double strength, at::Device device) {
  const SideUpdate factors = change.up.defined() ? factors_of(change, strength, device) : SideUpdate{};
  return change.delta.defined() ? factors + SideUpdate{.up = in_float32(change.delta, device).mul_(strength)} : factors;
}

bool rounding_keeps(const Tensor& update, const Tensor& sum, at::ScalarType type) {
  const auto size = update.norm().item<double>();
  return size == 0 || (sum.to(type) - sum).norm().item<double>() <= rounding_allowed * size;
}

std::unique_ptr<WeightSource> merged_weights(std::unique_ptr<WeightSource> base, std::shared_ptr<const Adapter> adapter,
                                             at::Device device) {
  return std::make_unique<MergedWeights>(std::move(base), std::move(adapter), device);
}

}  // namespace backlot::tensor
