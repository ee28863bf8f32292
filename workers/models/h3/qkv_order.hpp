#pragma once

#include <filesystem>
#include <optional>

namespace backlot::tensor {
class SafetensorsFile;
}

namespace backlot::h3 {

/// How the rows of `qkv_proj` lie. MiniMax has each head's query, key and value together. ComfyUI has all queries, then
/// all keys, then all values, under the same names and shapes. One read as the other gives noise.
enum class QkvOrder { by_head, stacked };

/// What the header of the file at `path` says, if anything. Throws if it names an order that we do not know.
std::optional<QkvOrder> stated_qkv_order(const std::filesystem::path& path, const tensor::SafetensorsFile& file);

/// That of a DiT in the original layout, whose files are at `stem`. Throws if nothing tells.
QkvOrder qkv_order_of(const std::filesystem::path& stem);

}  // namespace backlot::h3
