#include "workers/engine/updates.hpp"

#include <algorithm>

#include <ATen/ops/arange.h>

#include "workers/tensor/device.hpp"

namespace backlot::tensor {

Updates::Base Updates::from(std::function<std::unique_ptr<WeightSource>()> open) {
  return [source = std::async(std::launch::deferred, std::move(open)).share()](
             const std::string& name, at::IntArrayRef shape) { return source.get()->read(name, shape, Home::device); };
}

Updates::Updates(std::vector<Adapter> adapters, std::string digest, Base base, at::Device device)
    : stack_{std::make_shared<Stack>(Stack{std::move(adapters), std::move(digest), std::move(base), device})} {}

Updates Updates::operator/(std::string_view name) const {
  Updates below = *this;
  below.prefix_.append(name).append(".");
  return below;
}

bool Updates::change(std::string_view piece) const {
  const auto has_piece = [&](const auto& entry) { return entry.first.find(piece) != std::string::npos; };
  return std::ranges::any_of(stack_->adapters,
                             [&](const Adapter& each) { return std::ranges::any_of(each.changes, has_piece); });
}

SideUpdate Updates::side(at::IntArrayRef shape, std::string_view name) const {
  const std::string parameter = prefix_ + std::string{name};
  const auto here = [&](const Tensor& value) { return upload(value, stack_->device, at::kFloat); };
  SideUpdate sum;
  for (const Adapter& adapter : stack_->adapters) {
    const auto found = adapter.changes.find(parameter);
    if (found == adapter.changes.end()) continue;
    const Change& change = found->second;
    if (change.replacement.defined()) {
      sum = {.up = here(change.replacement).mul_(adapter.strength).sub_(here(stack_->base(parameter, shape)))};
    }
    sum = sum + side_of(change, adapter.strength, stack_->device);
  }
  return sum;
}

Tensor Updates::added_to(const Tensor& value, std::string_view name) const {
  const SideUpdate update = side(value.sizes(), name);
  if (!update.defined()) return value;
  const Tensor sum = update.whole() + value;
  return rounding_keeps(update.whole(), sum, value.scalar_type()) ? sum.to(value.scalar_type()) : sum;
}

Tensor fairly_rounded_sum(const Tensor& value, const Tensor& update) {
  const Tensor sum = (update + value).contiguous();
  if (value.scalar_type() != at::kBFloat16) return sum.to(value.scalar_type());
  constexpr int dropped_bits = 0xFFFF;
  constexpr int golden_step = 40503;  // 2¹⁶ / φ, whose multiples spread evenly.
  const Tensor pattern =
      at::arange(sum.size(-1), sum.device()).mul_(golden_step).bitwise_and_(dropped_bits).to(at::kInt);
  return sum.view(at::kInt).add_(pattern).bitwise_and_(~dropped_bits).view(at::kFloat).to(at::kBFloat16);
}

}  // namespace backlot::tensor
