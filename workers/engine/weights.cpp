#include "workers/engine/weights.hpp"

#include <cstring>

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/safe_numerics.h>
#include <fmt/ranges.h>

#include "workers/tensor/device.hpp"

namespace backlot::tensor {
namespace {

std::string to_text(at::IntArrayRef shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

class StoredWeights final : public WeightSource {
public:
  explicit StoredWeights(const std::filesystem::path& stem) : shards_{stem} {}

  bool has(const std::string& name) override { return shards_.contains(name); }

  Tensor read(const std::string& name, at::IntArrayRef shape, Home /*home*/) override {
    const StoredTensor& stored = shards_.at(name);
    if (shape != at::IntArrayRef{stored.shape}) {
      throw_bad_file(stored.file, fmt::format("tensor '{}' has shape {}, but the model's config calls for {}", name,
                                              to_text(stored.shape), to_text(shape)));
    }
    Tensor weight = view_of(stored, name);
    if (!weight.is_floating_point()) {
      throw_bad_file(stored.file, fmt::format("tensor '{}' is {}; use unquantised weights", name, stored.dtype));
    }
    fingerprint_ = digest_with(fingerprint_, name, stored);
    return weight;
  }

  std::string fingerprint() const override { return fingerprint_; }

private:
  SafetensorsShards shards_;
  std::string fingerprint_;
};

class RenamedWeights final : public WeightSource {
public:
  RenamedWeights(std::unique_ptr<WeightSource> stored, std::function<std::string(const std::string&)> rename)
      : stored_{std::move(stored)}, rename_{std::move(rename)} {}

  bool has(const std::string& name) override { return stored_->has(rename_(name)); }
  Tensor read(const std::string& name, at::IntArrayRef shape, Home home) override {
    return stored_->read(rename_(name), shape, home);
  }
  std::string fingerprint() const override { return stored_->fingerprint(); }

private:
  std::unique_ptr<WeightSource> stored_;
  std::function<std::string(const std::string&)> rename_;
};

class RandomWeights final : public WeightSource {
public:
  RandomWeights(at::Device device, Initialiser initialiser, bool optional)
      : device_{device},
        initialiser_{std::move(initialiser)},
        optional_{optional},
        generator_{at::globalContext().defaultGenerator(device).clone()} {}

  bool has(const std::string& /*name*/) override { return optional_; }

  Tensor read(const std::string& name, at::IntArrayRef shape, Home home) override {
    if (home == Home::device) return draw(name, shape);
    Tensor& shared = on_host_[shape.vec()];
    if (!shared.defined()) shared = draw(name, shape).cpu();
    return shared;
  }

  /// A CPU's generator gives other numbers than a GPU's.
  std::string fingerprint() const override { return "random on " + c10::DeviceTypeName(device_.type()); }

private:
  Tensor draw(const std::string& name, at::IntArrayRef shape) {
    const auto [mean, deviation] = initialiser_(name, shape);
    generator_.set_current_seed(std::stoull(digest(name).substr(0, 15), nullptr, 16));
    if (device_.is_cuda()) generator_.set_offset(0);
    return at::empty(shape, at::TensorOptions{at::kBFloat16}.device(device_)).normal_(mean, deviation, generator_);
  }

  at::Device device_;
  Initialiser initialiser_;
  bool optional_;
  at::Generator generator_;
  std::map<std::vector<std::int64_t>, Tensor> on_host_;
};

}  // namespace

Tensor view_of(const StoredTensor& stored, const std::string& name) {
  static const std::map<std::string, at::ScalarType> types{
      {"F64", at::kDouble}, {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16},
      {"I64", at::kLong},   {"I32", at::kInt},   {"I8", at::kChar},  {"U8", at::kByte}};
  const auto found = types.find(stored.dtype);
  if (found == types.end()) {
    throw_bad_file(stored.file, fmt::format("tensor '{}' is {}; use unquantised weights", name, stored.dtype));
  }
  const at::ScalarType type = found->second;
  const std::size_t element = at::elementSize(type);
  std::uint64_t count = 0;
  if (c10::safe_multiplies_u64(stored.shape, &count) || stored.bytes.size() % element != 0 ||
      stored.bytes.size() / element != count) {
    throw_bad_file(stored.file, fmt::format("tensor '{}' has {} bytes, which is not {} of {}", name,
                                            stored.bytes.size(), to_text(stored.shape), stored.dtype));
  }

  auto* const data = const_cast<std::byte*>(stored.bytes.data());
  if (reinterpret_cast<std::uintptr_t>(data) % element == 0) {
    return at::from_blob(
        data, stored.shape, [mapping = stored.mapping](void*) {}, at::TensorOptions{type});
  }
  Tensor aligned = at::empty(stored.shape, type);  // The format does not promise alignment.
  std::memcpy(aligned.data_ptr(), data, stored.bytes.size());
  return aligned;
}

std::string digest_with(const std::string& earlier, const std::string& name, const StoredTensor& stored) {
  const std::size_t sampled = std::min<std::size_t>(stored.bytes.size(), 4096);
  const auto* const sample = reinterpret_cast<const char*>(stored.bytes.data()) + (stored.bytes.size() - sampled) / 2;
  return digest(fmt::format("{} {} {} {} {}", earlier, name, stored.dtype, to_text(at::IntArrayRef{stored.shape}),
                            std::string_view{sample, sampled}));
}

SideUpdate SideUpdate::operator+(const SideUpdate& other) const {
  if (!defined() || !other.defined()) return defined() ? *this : other;
  if (!down.defined() || !other.down.defined()) return {.up = whole() + other.whole()};
  return {at::cat({down, other.down}), at::cat({up, other.up}, 1)};
}

SplitWeight WeightSource::split(const std::string& name, at::IntArrayRef shape, at::ScalarType /*type*/) {
  return {read(name, shape, Home::device)};
}

Fetch WeightSource::defer(const std::string& name, at::IntArrayRef shape) {
  return [weight = read(name, shape, Home::host)](at::Device device, at::ScalarType type) {
    return upload(weight, device, type);
  };
}

std::unique_ptr<WeightSource> stored_weights(const std::filesystem::path& stem) {
  return std::make_unique<StoredWeights>(stem);
}

std::unique_ptr<WeightSource> renamed_weights(std::unique_ptr<WeightSource> stored,
                                              std::function<std::string(const std::string&)> rename) {
  return std::make_unique<RenamedWeights>(std::move(stored), std::move(rename));
}

std::unique_ptr<WeightSource> random_weights(at::Device device, Initialiser initialiser, bool optional) {
  return std::make_unique<RandomWeights>(device, std::move(initialiser), optional);
}

Weights Weights::operator/(std::string_view name) const {
  Weights below = *this;
  below.prefix_.append(name).append(".");
  return below;
}

Weights Weights::as(at::ScalarType type) const {
  Weights other = *this;
  other.type_ = type;
  return other;
}

Tensor Weights::read(std::string_view name, at::IntArrayRef shape, Home home) const {
  return source_->read(prefix_ + std::string{name}, shape, home);
}

Tensor Weights::load(std::string_view name, at::IntArrayRef shape) const {
  const auto [weight, side] = source_->split(prefix_ + std::string{name}, shape, type_);
  return side.defined() ? place(weight) + side.whole() : place(weight);
}

SplitWeight Weights::load_split(std::string_view name, at::IntArrayRef shape) const {
  const auto [weight, side] = source_->split(prefix_ + std::string{name}, shape, type_);
  const auto placed = [&](const Tensor& part) { return part.defined() ? place(part) : part; };
  return {place(weight), {placed(side.down), placed(side.up)}};
}

std::optional<Int8Weight> Weights::load_int8(std::string_view name, at::IntArrayRef shape) const {
  const std::optional<Int8Weight> stored = source_->in_int8(prefix_ + std::string{name}, shape);
  if (!stored) return std::nullopt;
  return {{upload(stored->values, device_, at::kChar), upload(stored->scales, device_, at::kFloat), stored->side}};
}

Fetch Weights::defer(std::string_view name, at::IntArrayRef shape) const {
  return source_->defer(prefix_ + std::string{name}, shape);
}

Tensor Weights::place(const Tensor& weight) const { return upload(weight, device_, type_); }

}  // namespace backlot::tensor
