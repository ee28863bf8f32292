#include "workers/models/h3/transformer_weights.hpp"

#include <ATen/ops/empty.h>
#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/tensor/device.hpp"
#include "workers/tensor/int8.hpp"

namespace backlot::h3 {
namespace {

/// A weight as ConvRot stores it: each run of a row is rotated, and then the row is rounded.
struct RotatedWeight {
  tensor::Operand stored;
  std::int64_t run = 0;

  /// Some rows at a time, since an AdaLN layer takes a gigabyte in float32.
  Tensor widened(at::Device device, at::ScalarType type) const {
    constexpr std::int64_t rows_at_once = 4096;
    const Tensor rotation = tensor::hadamard(run, device);
    const Tensor values = tensor::upload(stored.values, device, at::kChar);
    const Tensor scales = tensor::upload(stored.scales, device, at::kFloat);
    Tensor weight = at::empty(values.sizes(), values.options().dtype(type));
    for (std::int64_t first = 0; first < weight.size(0); first += rows_at_once) {
      const auto part = [&](const Tensor& all) { return all.slice(0, first, first + rows_at_once); };
      const Tensor rotated = tensor::Operand{part(values), part(scales)}.widened();
      part(weight).copy_(rotated.view({-1, run}).mm(rotation).view_as(rotated));
    }
    return weight;
  }
};

class TransformerWeights final : public tensor::WeightSource {
public:
  TransformerWeights(std::shared_ptr<const TransformerFile> file, at::Device device)
      : file_{std::move(file)}, device_{device} {}

  bool has(const std::string& name) override { return file_->tensors.contains(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home /*home*/) override {
    const auto weight = rotated(name, shape);
    return weight && !device_.is_meta() ? weight->widened(device_, at::kFloat) : view(name, shape);
  }

  tensor::Fetch defer(const std::string& name, at::IntArrayRef shape) override {
    const auto weight = rotated(name, shape);
    if (!weight) return WeightSource::defer(name, shape);
    return [weight = *weight](at::Device device, at::ScalarType type) { return weight.widened(device, type); };
  }

  std::optional<tensor::Int8Weight> in_int8(const std::string& name, at::IntArrayRef shape) override {
    const auto weight = rotated(name, shape);
    if (!weight || weight->run != tensor::run_for(shape.back())) return std::nullopt;
    return tensor::Int8Weight{weight->stored.values, weight->stored.scales};
  }

  std::string fingerprint() const override {
    std::string all;
    for (const auto& [name, stored] : file_->tensors) all = tensor::digest_with(all, name, stored);
    for (const auto& [name, run] : file_->int8_runs) all += fmt::format(" {}", run);
    return tensor::digest(all);
  }

private:
  Tensor view(const std::string& name, at::IntArrayRef shape) const {
    const tensor::StoredTensor& stored = file_->at(name);
    invariant(shape.equals(stored.shape), "the config was fitted to the file");
    return tensor::view_of(stored, name);
  }

  std::optional<RotatedWeight> rotated(const std::string& name, at::IntArrayRef shape) const {
    const auto run = file_->int8_runs.find(name);
    if (run == file_->int8_runs.end()) return std::nullopt;
    return RotatedWeight{{view(name, shape), view(name + "_scale", {shape.front(), 1})}, run->second};
  }

  std::shared_ptr<const TransformerFile> file_;
  at::Device device_;
};

}  // namespace

std::unique_ptr<tensor::WeightSource> transformer_weights(std::shared_ptr<const TransformerFile> file,
                                                          at::Device device) {
  return std::make_unique<TransformerWeights>(std::move(file), device);
}

}  // namespace backlot::h3
