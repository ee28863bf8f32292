#pragma once

#include <CLI/CLI.hpp>

#include "ops/backlot/videos/videos.hpp"

namespace backlot {

/// All but those that say how to reach the server.
void add_videos_flags(CLI::App& command, client::VideosOptions& options);

}  // namespace backlot
