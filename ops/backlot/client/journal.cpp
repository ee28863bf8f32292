#include "ops/backlot/client/journal.hpp"

#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "scheduler/base/json.hpp"

namespace backlot::client {
namespace {

constexpr const char* journal_name = "journal.jsonl";

[[noreturn]] void fail_to_write(const std::filesystem::path& folder) {
  throw_errno(Blame::request, errc::output_not_writable, "cannot write in " + folder.string());
}

}  // namespace

Journal::Journal(std::filesystem::path folder, Apply apply) : folder_{std::move(folder)}, apply_{std::move(apply)} {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  errno = error.value();
  if (!error)
    file_ = Descriptor{::open((folder_ / journal_name).c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)};
  if (!file_) fail_to_write(folder_);
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Failure{Blame::request, errc::output_not_writable,
                  fmt::format("another backlot is using {}; wait for it, or stop it", folder_.string())};
  }
  ::fsync(Descriptor{::open(folder_.c_str(), O_RDONLY | O_CLOEXEC)}.get());
  std::filesystem::remove(draft(), error);
  replay();
}

void Journal::replay() {
  std::ifstream lines{folder_ / journal_name, std::ios::binary};
  off_t whole_bytes = 0;
  std::string line;
  for (int number = 1; std::getline(lines, line) && !lines.eof(); ++number) {
    try {
      apply_(Json::parse(line));
    } catch (const std::exception&) {
      throw Failure{Blame::request, errc::unreadable_file,
                    fmt::format("line {} of {} is damaged; remove that folder to make everything again", number,
                                (folder_ / journal_name).string())};
    }
    whole_bytes += std::ssize(line) + 1;
  }
  if (!lines.eof() || ::ftruncate(file_.get(), whole_bytes) != 0) fail_to_write(folder_);
}

void Journal::add(const Json& record) {
  const std::string line = to_text(record) + '\n';
  if (!file_.write_all(line.data(), line.size()) || ::fdatasync(file_.get()) != 0) fail_to_write(folder_);
  apply_(record);
}

}  // namespace backlot::client
