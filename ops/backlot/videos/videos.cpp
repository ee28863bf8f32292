#include "ops/backlot/videos/videos.hpp"

#include <csignal>

#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "ops/backlot/client/table.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "ops/backlot/videos/downloads.hpp"
#include "ops/backlot/videos/list.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

[[noreturn]] void refuse_usage(const std::string& message) {
  throw Failure{Blame::request, errc::invalid_option, message};
}

void check_ids(const VideosOptions& options) {
  if (options.action == "list" && !options.ids.empty()) refuse_usage("`videos list` takes no ids; see --search");
  if (options.action != "list" && options.ids.empty())
    refuse_usage(fmt::format("`videos {}` takes the ids of one or more videos", options.action));
  for (const std::string& id : options.ids) {
    // It goes into URLs and the names of files.
    if (id.empty() || escaped(id) != id || id.starts_with('.'))
      refuse_usage(fmt::format("{} is not a video's id; `backlot videos list` shows them", quoted_start(id)));
  }
}

void refuse_idle_flags(const VideosOptions& options) {
  const auto only_for = [&](std::string_view actions, const char* flag, bool is_given) {
    if (is_given && actions.find(options.action) == std::string_view::npos)
      refuse_usage(fmt::format("{} is for {}, and not for {}", flag, actions, options.action));
  };
  only_for("list", "--status", !options.status.empty());
  only_for("list", "--model", !options.model.empty());
  only_for("list", "--search", !options.search.empty());
  only_for("list", "--metadata", !options.metadata.empty());
  only_for("list", "--created-after", !options.created_after.empty());
  only_for("list", "--created-before", !options.created_before.empty());
  only_for("list", "--order", !options.order.empty());
  only_for("list", "--limit", options.limit.has_value());
  only_for("download", "--output", !options.output.empty());
  only_for("download", "--variant", !options.variant.empty());
  only_for("download", "--overwrite", options.overwrite);
  only_for("get and download", "--wait", options.wait);
  only_for("list, get and cancel", "--json", options.json);
}

class VideoActions {
public:
  explicit VideoActions(const VideosOptions& options) : options_{options} {}

  int run() {
    if (options_.action == "list") {
      print_list(server_, options_);
      return 0;
    }
    if (options_.action == "download") downloads_.emplace(server_, options_);
    int status = 0;
    for (const std::string& id : options_.ids) {
      try {
        act_on(id);
      } catch (const Failure& failure) {
        if (!concerns_one_video(failure.error())) throw;
        display_.say(failure.error().message);
        status = 1;
      }
      std::fflush(stdout);
    }
    return status;
  }

private:
  static bool concerns_one_video(const Error& error) {
    const std::array codes{errc::not_found,      errc::video_expired,  errc::video_failed,  errc::video_not_ready,
                           errc::object_missing, errc::object_corrupt, errc::invalid_value, errc::name_taken};
    return std::ranges::count(codes, error.code) > 0;
  }

  void act_on(const std::string& id) {
    if (options_.action == "cancel") return cancel(id);
    Json video = look_at(id);
    if (downloads_ && !has_ended(video)) downloads_->require_room_for(id, video);
    if (options_.wait) video = await(id, std::move(video));
    if (downloads_) {
      fmt::print("{}\n", printable(downloads_->save(id, video).string()));
    } else {
      show(video);
    }
  }

  Json look_at(const std::string& id) {
    return server_.object_in(server_.ask([&](Http& http) { return http.get("/v1/videos/" + id); }));
  }

  /// A paused take would never end by itself.
  Json await(const std::string& id, Json video) {
    ProgressDisplay progress;
    for (; !has_ended(video) && text_at(video, "/stage") != "paused"; video = look_at(id)) {
      progress.show(video);
      PatientClient::pause();
    }
    return video;
  }

  void cancel(const std::string& id) {
    const Json video =
        server_.object_in(server_.ask([&](Http& http) { return http.post("/v1/videos/" + id + "/cancel", "{}"); }));
    if (options_.json) return show(video);
    const bool is_cancelled = text_at(video, "/error/code") == errc::cancelled.name();
    fmt::print("{} {}\n", id, is_cancelled ? "is cancelled" : "had already " + printable(text_at(video, "/status")));
  }

  void show(Json video) {
    if (options_.json) return fmt::print("{}\n", video.dump(-1, ' ', true));
    if (std::exchange(has_shown_one_, true)) fmt::print("\n");
    if (video.contains("data")) video["url"] = text_at(video, "/data/0/url");
    const std::vector<Table> all_tables{{"shots", {"video_id", "status", "seconds", "seed", "prompt"}},
                                        {"references", {"label", "type", "size", "seconds"}},
                                        {"loras", {"name", "scale"}},
                                        {"formats", {"name", "size", "sha256"}},
                                        {"warnings", {"code", "message"}}};
    std::vector<Table> tables;
    std::ranges::copy_if(all_tables, std::back_inserter(tables),
                         [&](const Table& table) { return !video.value(table.field, Json{}).empty(); });
    print_answer(video, tables);
  }

  const VideosOptions& options_;
  ProgressDisplay display_;
  PatientClient server_{
      options_.endpoint, display_, {.outage = std::chrono::seconds{options_.retry_seconds}, .advice = ""}};
  std::optional<Downloads> downloads_;
  bool has_shown_one_ = false;
};

}  // namespace

int videos(const VideosOptions& options) {
  check_ids(options);
  refuse_idle_flags(options);
  try {
    const int status = VideoActions{options}.run();
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    throw std::system_error{errno, std::generic_category(), "cannot write the output"};
  } catch (const Interrupted&) {
    return interrupted_status;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
    return 128 + SIGPIPE;  // As other commands end when `head` has had enough.
  }
}

}  // namespace backlot::client
