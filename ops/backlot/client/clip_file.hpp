#pragma once

#include <filesystem>
#include <string_view>

namespace backlot::client {

/// Throws a Failure unless save_clip() could write `path`, so that no GPU time is spent on a clip with nowhere to go.
void check_writable(const std::filesystem::path& path);

/// Writes beside `path` and renames, so that `path` is never a partial clip.
void save_clip(const std::filesystem::path& path, std::string_view mp4);

}  // namespace backlot::client
