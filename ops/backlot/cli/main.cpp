#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <span>

#include <fmt/core.h>
#include <sys/resource.h>

#include "ops/backlot/cli/commands.hpp"
#include "ops/backlot/cli/installation.hpp"
#include "scheduler/base/crypto.hpp"

/// For jemalloc: a block of 1 MiB or more goes back to the system at once, or a burst of uploads would stay resident.
extern "C" const char* const malloc_conf = "oversize_threshold:1048576";

namespace {

void prepare_process() {
  // A closed socket and a file size limit should fail one call, not end the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  // For the ranks, whose OpenMP reads this before they run. Its threads would spin while the encoder needs the cores.
  ::setenv("OMP_WAIT_POLICY", "PASSIVE", 0);
  backlot::lend_libtorch();

  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

/// A URL can carry a password before its host, and a token in its query.
bool holds_secret(std::string_view flag, std::string_view value) {
  constexpr std::string_view secrets[] = {"--api-key", "--admin-key", "--webhook-secret", "--rewrite-key",
                                          "--webhook-url"};
  if (std::ranges::count(secrets, flag) > 0) return true;
  const bool is_url = flag == "--redis" || flag == "--store" || flag.ends_with("-url");
  return is_url && value.find_first_of("@?") != std::string_view::npos;
}

/// Any user of the machine can read a process's command line, so secrets are wiped from it once they have been read.
void hide_secrets(std::span<char*> words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::string_view flag = word.substr(0, word.find('='));
    if (!flag.starts_with("--") || (flag == word && i + 1 == words.size())) continue;
    char* const value = flag == word ? words[i + 1] : words[i] + flag.size() + 1;
    if (holds_secret(flag, value)) std::memset(value, '*', std::strlen(value));
  }
}

}  // namespace

int main(int argc, char** argv) {
  backlot::keep_crypto_until_exit();
  try {
    const backlot::Invocation call = backlot::read_flags({argv + 1, argv + argc});
    hide_secrets({argv, argv + argc});
    if (call.command.empty()) return call.exit_status;
    prepare_process();
    return backlot::run_command(call);
  } catch (...) {
    fmt::print(stderr, "backlot: {}\n", backlot::current_error().message);
    return 1;
  }
}
