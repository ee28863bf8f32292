#include "ops/backlot/cli/videos_flags.hpp"

namespace backlot {

void add_videos_flags(CLI::App& command, client::VideosOptions& options) {
  command.add_option("action", options.action, "list, get, download or cancel")
      ->required()
      ->check(CLI::IsMember({"list", "get", "download", "cancel"}));
  command.add_option("ids", options.ids, "The videos to get, download or cancel")->take_all();
  command.add_flag("--json", options.json, "Answer as JSON; get and cancel give a line for each video");
  command.add_flag("--wait", options.wait, "Have get or download wait until each video has ended");

  command.option_defaults()->group("For list");
  command.add_option("--status", options.status, "Videos that are queued, in_progress, completed or failed");
  command.add_option("--model", options.model, "Videos of the model with this name");
  command.add_option("--search", options.search, "Videos with all these words in their prompts or metadata");
  command.add_option("--metadata", options.metadata, "Videos with this KEY=VALUE. Repeat it for more")
      ->allow_extra_args(false)
      ->take_all();
  command.add_option("--created-after", options.created_after, "Videos from this time on: 2026-12-25, or Unix seconds");
  command.add_option("--created-before", options.created_before, "Videos from before this time");
  command.add_option("--order", options.order, "desc for the newest first, or asc (desc)");
  command.add_option("--limit", options.limit, "The most videos to list (all)")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()));

  command.option_defaults()->group("For download");
  command.add_option("-o,--output", options.output, "A file, or a folder that exists or ends with / (this folder)");
  command.add_option("--variant", options.variant, "thumbnail, spritesheet, last_frame, audio or a format (the MP4)");
  command.add_flag("--overwrite", options.overwrite, "Replace a file that has the name and other bytes");
}

}  // namespace backlot
