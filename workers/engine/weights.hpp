#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "workers/engine/safetensors.hpp"
#include "workers/tensor/tensor.hpp"

namespace backlot::tensor {

/// A read-only view of a stored tensor, which keeps its file mapped. The error for a bad one calls it `name`.
Tensor view_of(const StoredTensor& stored, const std::string& name);

/// A digest of an `earlier` one, and of a tensor's name, type and shape, and one page from its middle.
std::string digest_with(const std::string& earlier, const std::string& name, const StoredTensor& stored);

/// Where a weight is going to live. One for the host is used in place, so all ranks share its pages.
enum class Home { device, host };

/// Brings a copy of a weight that lives on the host to a device, in a type, or in float32 if the type could lose an
/// adapter's update. It outlives its source.
using Fetch = std::function<Tensor(at::Device, at::ScalarType)>;

/// An update that stays beside its weight, because rounding their sum would lose it.
struct SideUpdate {
  Tensor down;  ///< [rank, in], or undefined if `up` is the whole update.
  Tensor up;    ///< [out, rank], or undefined if there is no update.

  bool defined() const { return up.defined(); }
  Tensor whole() const { return down.defined() ? up.mm(down) : up; }
  /// Either may be undefined. Factors stay factors, of the ranks' sum.
  SideUpdate operator+(const SideUpdate& other) const;
};

struct SplitWeight {
  Tensor weight;
  SideUpdate side;
};

/// A weight that was stored as the products of int8.hpp take it. It lies on INT8's steps, so rounding would undo a
/// small update, and every update stays on its side.
struct Int8Weight {
  Tensor values;
  Tensor scales;    ///< [out, 1]
  SideUpdate side;  ///< In float32 on the device, and not turned.
};

/// Where a model's weights come from: files, a generator, or another source with changes.
class WeightSource {
public:
  virtual ~WeightSource() = default;

  /// For a weight that a model may lack.
  virtual bool has(const std::string& name) = 0;

  /// The tensor in any floating type, on any device, not to be written to. Throws a Failure that names the file and
  /// the tensor unless it has this shape.
  virtual Tensor read(const std::string& name, at::IntArrayRef shape, Home home) = 0;

  /// For a weight that is to be rounded to `type` on a device. Its side is in float32 on that device.
  virtual SplitWeight split(const std::string& name, at::IntArrayRef shape, at::ScalarType type);

  /// For a weight that stays on the host, and passes through a device whenever it is needed.
  virtual Fetch defer(const std::string& name, at::IntArrayRef shape);

  /// Nothing unless the weight is stored so. The other calls give such a weight widened.
  virtual std::optional<Int8Weight> in_int8(const std::string& /*name*/, at::IntArrayRef /*shape*/) { return {}; }

  /// A digest of what has been read so far.
  virtual std::string fingerprint() const = 0;
};

/// Safetensors files. The fingerprint covers each tensor's name, type and shape, and one page from its middle.
std::unique_ptr<WeightSource> stored_weights(const std::filesystem::path& stem);

/// `stored`, which has each weight under the name that `rename` gives.
std::unique_ptr<WeightSource> renamed_weights(std::unique_ptr<WeightSource> stored,
                                              std::function<std::string(const std::string&)> rename);

struct Normal {
  double mean = 0;
  double deviation = 1;
};
using Initialiser = std::function<Normal(const std::string& name, at::IntArrayRef shape)>;

/// Random weights, drawn on `device` and seeded by their names, so that all ranks draw the same. Weights for the host
/// share one tensor per shape, which spares its memory and costs the same to read. `optional` is the answer to has().
std::unique_ptr<WeightSource> random_weights(at::Device device, Initialiser initialiser, bool optional = false);

/// A module's view of a source: names below a prefix, loaded in one type onto one device.
class Weights {
public:
  Weights(WeightSource& source, at::Device device, at::ScalarType type)
      : source_{&source}, device_{device}, type_{type} {}

  Weights operator/(std::string_view name) const;
  Weights operator/(std::int64_t index) const { return *this / std::to_string(index); }
  Weights as(at::ScalarType type) const;

  bool has(std::string_view name) const { return source_->has(prefix_ + std::string{name}); }

  /// Nothing is copied yet, so that a rank can cut out its shard and place() only that.
  Tensor read(std::string_view name, at::IntArrayRef shape, Home home = Home::device) const;
  Tensor place(const Tensor& weight) const;
  /// Placed, but in float32 if the type would lose an adapter's update.
  Tensor load(std::string_view name, at::IntArrayRef shape) const;
  /// Placed, and all in the type.
  SplitWeight load_split(std::string_view name, at::IntArrayRef shape) const;
  /// Placed, if the source has it so.
  std::optional<Int8Weight> load_int8(std::string_view name, at::IntArrayRef shape) const;
  Fetch defer(std::string_view name, at::IntArrayRef shape) const;

  at::Device device() const { return device_; }
  at::ScalarType type() const { return type_; }

private:
  WeightSource* source_;
  at::Device device_;
  at::ScalarType type_;
  std::string prefix_;
};

}  // namespace backlot::tensor
