#include "ops/backlot/client/clip_file.hpp"

#include <fstream>

#include <fmt/core.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"

namespace backlot::client {
namespace {

namespace fs = std::filesystem;

/// A new file beside its destination, removed unless it takes that one's place.
class Draft {
public:
  explicit Draft(const fs::path& path) : doing_{"cannot write " + path.string()} {
    std::error_code error;
    // A link is followed, not replaced.
    destination_ = fs::weakly_canonical(path, error);
    if (error) refuse(error.message());
    if (fs::is_directory(path, error) || !path.has_filename()) refuse("give the name of a file, not a folder");
    if (fs::exists(path, error) && !fs::is_regular_file(path, error)) refuse("it is not a regular file");

    path_ = destination_.parent_path() / fmt::format(".backlot-{}.part", getpid());
    file_.open(path_, std::ios::binary);
    if (!file_) fail();
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  void publish(std::string_view content) {
    file_ << content;
    file_.close();
    if (!file_ || std::rename(path_.c_str(), destination_.c_str()) != 0) fail();
  }

private:
  [[noreturn]] void fail() const { throw_errno(Blame::request, errc::output_not_writable, doing_); }
  [[noreturn]] void refuse(std::string_view reason) const {
    throw Failure{Blame::request, errc::output_not_writable, fmt::format("{}: {}", doing_, reason)};
  }

  std::string doing_;
  fs::path destination_;
  fs::path path_;
  std::ofstream file_;
};

}  // namespace

void check_writable(const fs::path& path) { const Draft trial{path}; }

void save_clip(const fs::path& path, std::string_view mp4) { Draft{path}.publish(mp4); }

}  // namespace backlot::client
