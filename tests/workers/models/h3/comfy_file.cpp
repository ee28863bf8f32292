#include "tests/workers/models/h3/comfy_file.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linalg_svd.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/silu.h>
#include <fmt/core.h>

#include "workers/models/h3/names.hpp"
#include "workers/tensor/int8.hpp"

// All in float64, so that every processor rounds to the same file.
namespace backlot::test {

TensorFile stacked_file(const std::filesystem::path& folder) {
  std::map<std::string, Tensor> own;
  for (const auto& shard : std::filesystem::directory_iterator{folder}) {
    if (shard.path().extension() == ".safetensors") own.merge(TensorFile::read(shard).tensors);
  }
  TensorFile file;
  file.tensors["rope.inv_freq"] = at::pow(1e4, at::arange(16, at::kDouble) / -16).to(at::kFloat);
  for (const auto& [name, value] : own) {
    Tensor& stored = file.tensors[h3::original_dit_name(name)];
    if (const std::size_t at = name.rfind(".to_v."); at != std::string::npos) {
      const std::string attention = name.substr(0, at);
      stored = at::cat({own.at(attention + ".to_q.weight"), own.at(attention + ".to_k.weight"), value});
    } else {
      stored = name.find(".ff.net.0.") == std::string::npos ? value : value.roll(value.size(0) / 2, 0);
    }
  }
  return file;
}

TensorFile pruned(TensorFile file, std::int64_t points, bool with_basis) {
  const auto take = [&](const std::string& name) { return file.tensors.extract(name).mapped().to(at::kDouble); };
  const auto apply = [&](const std::string& layer, const Tensor& x) {
    return at::silu(at::linear(x, take(layer + ".weight"), take(layer + ".bias")));
  };
  const std::int64_t half = file.tensors.at("time_embedder.proj_in.weight").size(1) / 2;
  const Tensor angles =
      at::linspace(0, 1, points, at::kDouble).outer(at::pow(1e4, at::arange(half, at::kDouble) / -half));
  const Tensor curve =
      apply("time_embedder.proj_out", apply("time_embedder.proj_in", at::cat({angles.cos(), angles.sin()}, 1)));
  const Tensor mean = curve.mean(0);
  const Tensor basis = std::get<2>(at::linalg_svd(curve - mean, /*full_matrices=*/false)).narrow(0, 0, 8);

  for (auto& [name, weight] : file.tensors) {
    if (!name.ends_with("adaln_proj.linear.weight")) continue;
    Tensor& bias = file.tensors.at(name.substr(0, name.rfind('.')) + ".bias");
    bias = (weight.to(at::kDouble).mv(mean) + bias).to(at::kHalf);
    weight = weight.to(at::kDouble).mm(basis.t()).to(at::kHalf);
  }
  file.tensors["adaln_t_table"] = (curve - mean).mm(basis.t()).to(at::kFloat);
  if (with_basis) file.tensors.insert({{"adaln_basis", basis.to(at::kFloat)}, {"adaln_mean", mean.to(at::kFloat)}});
  return file;
}

TensorFile in_int8(TensorFile file, int top, std::int64_t longest_run) {
  for (const auto& [name, weight] : std::map{file.tensors}) {
    if (!name.starts_with("blocks.") || weight.dim() != 2 || weight.size(1) == 8) continue;
    std::int64_t run = longest_run;
    while (weight.size(1) % run != 0) run /= 4;
    const Tensor rotation = tensor::hadamard(run, at::kCPU).to(at::kDouble);
    const Tensor rotated = weight.to(at::kDouble).view({-1, run}).mm(rotation).view_as(weight);
    const Tensor scales = rotated.abs().amax(1, /*keepdim=*/true) / top;
    file.tensors[name] = (rotated / scales).round().to(at::kChar);
    file.tensors[name + "_scale"] = scales.to(at::kFloat);
    file.tensors[name.substr(0, name.rfind('.')) + ".comfy_quant"] =
        marker(fmt::format(R"({{"format": "int8_tensorwise", "convrot": true, "convrot_groupsize": {:3}}})", run));
  }
  return file;
}

Tensor marker(const std::string& json) {
  return at::from_blob(const_cast<char*>(json.data()), {std::ssize(json)}, at::kByte).clone();
}

}  // namespace backlot::test
