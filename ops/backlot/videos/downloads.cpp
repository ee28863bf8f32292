#include "ops/backlot/videos/downloads.hpp"

#include <cstdio>
#include <map>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "ops/backlot/client/clip_file.hpp"
#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

namespace fs = std::filesystem;

/// A name beside the destination. Whatever still has it in the end is removed.
struct PartFile {
  fs::path path;

  explicit PartFile(const fs::path& destination)
      : path{destination.parent_path() / fmt::format(".backlot-{}.part", random_hex(12))} {}
  PartFile(const PartFile&) = delete;
  PartFile& operator=(const PartFile&) = delete;
  ~PartFile() { ::unlink(path.c_str()); }
};

/// Fails with EEXIST if the name is taken. NFS has only the second way to do that, and FAT only the first.
bool take_free_name(const fs::path& from, const fs::path& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  return (errno == EINVAL || errno == ENOSYS) && ::link(from.c_str(), to.c_str()) == 0;
}

[[noreturn]] void refuse_to_overwrite(const fs::path& path) {
  throw Failure{Blame::request, errc::name_taken,
                fmt::format("{} is another file; choose another -o, or pass --overwrite", printable(path.string()))};
}

void require_completed(const std::string& id, const Json& video) {
  if (text_at(video, "/status") == "failed") {
    throw Failure{Blame::request, errc::video_failed,
                  fmt::format("{} failed: {}", id, printable(text_at(video, "/error/message")))};
  }
  if (has_ended(video)) return;
  throw Failure{Blame::request, errc::video_not_ready,
                text_at(video, "/stage") == "paused"
                    ? fmt::format("{0} is paused; POST /v1/videos/{0}/continue finishes it", id)
                    : fmt::format("{} is not finished; pass --wait", id)};
}

}  // namespace

bool has_ended(const Json& video) {
  const std::string status = text_at(video, "/status");
  return status != "queued" && status != "in_progress";
}

Downloads::Downloads(PatientClient& server, const VideosOptions& options) : server_{server}, options_{options} {
  const fs::path output = options.output.empty() ? "." : options.output;
  std::error_code error;
  is_folder_ = fs::is_directory(output, error) || !output.has_filename();
  if (!is_folder_ && options.ids.size() > 1) {
    throw Failure{Blame::request, errc::invalid_option,
                  fmt::format("several videos need a folder; to make one, pass -o {}/", printable(options.output))};
  }
  if (is_folder_) fs::create_directories(output, error);
  check_writable(is_folder_ ? output / options.ids.front() += ".part" : output);
}

Deliverable Downloads::wanted_of(const Json& video) const {
  const std::string& variant = options_.variant;
  for (Deliverable& file : deliverables_of(video)) {
    if (file.variant == (variant == "video" || variant == "mp4" ? "" : variant)) return std::move(file);
  }
  static const std::map<std::string, std::string> extensions{{"thumbnail", ".webp"}, {"poster", ".webp"},
                                                             {"preview", ".webp"},   {"spritesheet", ".jpg"},
                                                             {"last_frame", ".png"}, {"audio", ".wav"}};
  const auto known = extensions.find(variant);
  return {escaped(variant), "." + escaped(variant) + (known == extensions.end() ? "" : known->second)};
}

fs::path Downloads::path_of(const std::string& id, const Json& video) const {
  return is_folder_ ? fs::path{options_.output} / (id + wanted_of(video).suffix) : fs::path{options_.output};
}

void Downloads::require_room_for(const std::string& id, const Json& video) const {
  if (const fs::path path = path_of(id, video); !options_.overwrite && fs::exists(path)) refuse_to_overwrite(path);
}

fs::path Downloads::save(const std::string& id, const Json& video) {
  if (options_.variant != "preview") require_completed(id, video);
  fs::path path = path_of(id, video);
  check_writable(path);
  const fs::path destination = fs::weakly_canonical(fs::absolute(path));  // A link is followed, not replaced.
  const PartFile part{destination};
  if (auto refusal = download(server_, id, wanted_of(video), part.path)) {
    refusal->message = fmt::format("{}: {}", id, refusal->message);
    throw Failure{*refusal};
  }
  if (options_.overwrite ? std::rename(part.path.c_str(), destination.c_str()) == 0
                         : take_free_name(part.path, destination))
    return path;
  if (errno != EEXIST) throw_errno(Blame::request, errc::output_not_writable, "cannot write " + path.string());
  if (sha256_of_file(destination) != sha256_of_file(part.path)) refuse_to_overwrite(path);
  return path;
}

}  // namespace backlot::client
