#include "workers/group/process.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/error.hpp"

namespace backlot {

Process::Process(const std::vector<std::string>& command, const std::vector<int>& descriptors) {
  const int first_unused = 3 + static_cast<int>(descriptors.size());
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<Descriptor> out_of_the_way;  // Or putting one in its place could close another.
  for (const int fd : descriptors) {
    out_of_the_way.emplace_back(::fcntl(fd, F_DUPFD_CLOEXEC, first_unused));
    posix_spawn_file_actions_adddup2(&files, out_of_the_way.back().get(), 2 + static_cast<int>(out_of_the_way.size()));
  }
  posix_spawn_file_actions_addclosefrom_np(&files, first_unused);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  const int error = ::posix_spawnp(&pid_, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  errno = error;
  if (error != 0) throw_errno(Blame::group, errc::spawn_failed, "starting " + command[0]);
}

Process::Process(Process&& other) noexcept : pid_{other.pid_}, status_{std::exchange(other.status_, 0)} {}

Process::~Process() {
  kill();
  wait();
}

void Process::kill() {
  if (!status_) ::kill(pid_, SIGKILL);
}

bool Process::running() {
  if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
  return !status_;
}

std::string Process::wait() {
  if (int status = 0; !status_) {
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    status_ = status;
  }
  if (WIFEXITED(*status_)) return fmt::format("exited with status {}", WEXITSTATUS(*status_));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(*status_), ::strsignal(WTERMSIG(*status_)));
}

std::filesystem::path program_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

}  // namespace backlot
