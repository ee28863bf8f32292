#pragma once

#include <filesystem>

/// Small LTX-2 checkpoints in every layout, written into a folder that the test owns. This needs no libtorch.
namespace backlot::test {

/// Assembles LTX-2.0 in the diffusers layout, and returns that folder, which lies in `parent`. Its golden case is
/// tests/fixtures/ltx2/v2.0/golden/two_stage.
std::filesystem::path write_ltx_2_0(const std::filesystem::path& parent);

/// Writes the distilled checkpoint `source`, of either version and in the diffusers layout, as Lightricks' single file
/// with Gemma and the upsampler beside it. Returns that file, which lies in `parent`.
std::filesystem::path write_lightricks_layout(const std::filesystem::path& source, const std::filesystem::path& parent);

/// The same as FastVideo's folders. Returns their root, which lies in `parent`.
std::filesystem::path write_fastvideo_layout(const std::filesystem::path& source, const std::filesystem::path& parent);

}  // namespace backlot::test
