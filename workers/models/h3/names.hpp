#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace at {
class Tensor;
}

/// What tensors are called. The engine uses the diffusers layout's names, and every `name` here is one of those.
namespace backlot::h3 {

struct DitConfig;
using Shape = std::vector<std::int64_t>;

/// Every parameter that the DiT can have, gates included.
std::map<std::string, Shape> dit_parameters(const DitConfig& config);

/// A block's gate of sparse attention.
std::string gate_name(std::int64_t layer);

/// Whether `file` holds gates. Throws unless it has one for every block or for none.
bool has_all_gates(const std::filesystem::path& file, std::int64_t layers,
                   const std::function<bool(const std::string& name)>& holds);

/// The tensor that holds `name` in the original layout, where query, key and value share one.
std::string original_dit_name(const std::string& name);
std::string original_video_name(const std::string& name);
Shape original_shape(const std::string& name, Shape shape);

/// The rows of `name`, taken from that tensor. Query, key and value take turns `turns` times: once for each head, or
/// just once if they are stacked.
at::Tensor diffusers_rows(const std::string& name, const at::Tensor& original, std::int64_t turns);

}  // namespace backlot::h3
