#pragma once

#include <map>
#include <string>

#include "workers/engine/adapter_file.hpp"

/// Tells the forms of a transformer's file that the engine reads from the many that lie beside them in ComfyUI's
/// folders. Each Failure names the form that was found.
namespace backlot::h3 {

inline constexpr const char* use_a_known_form = "use the model's bf16 or int8_convrot file, pruned or not";

using StoredTensors = std::map<std::string, tensor::StoredTensor>;

/// Under the original layout's names. Throws unless the file holds a DiT of H3's.
StoredTensors dit_tensors_in(const std::filesystem::path& path);

/// Removes ComfyUI's `comfy_quant` markers, and returns the rotation's size for each weight that they or the header
/// mark as rotated INT8. Throws if anything is quantised in another way.
std::map<std::string, std::int64_t> take_int8_markers(const tensor::AdapterFile& header, StoredTensors& tensors);

/// Throws if a checkpoint's DiT should be at `stem`, and that folder has a file that only --transformer reads.
void refuse_misplaced_file(const std::filesystem::path& stem);

}  // namespace backlot::h3
