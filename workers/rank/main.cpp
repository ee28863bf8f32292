// backlot-rank: one GPU's share of a model. `backlot` starts it; it is not for running by hand.

#include <csignal>
#include <string_view>

#include <fmt/core.h>
#include <sys/prctl.h>

#include "scheduler/base/json.hpp"
#include "workers/rank/backends.hpp"
#include "workers/rank/rank_loop.hpp"

namespace backlot {
namespace {

int answer(std::string_view question, const char* options_json) {
  Json answer;
  try {
    const EngineOptions options = Json::parse(options_json);
    const BackendKind kind = backend_for(options);
    answer = question == "machine-info" ? Json(kind.machine_info(options)) : Json(kind.diagnose(options));
  } catch (...) {
    answer["error"] = current_error();
  }
  const std::string text = to_text(answer);
  return Descriptor{rank::supervisor_fd}.write_all(text.data(), text.size()) ? 0 : 1;
}

/// Each family's benchmark has flags of its own, so the profile is looked for first.
int bench(int argc, char** argv) try {
  std::string name = family_named({}).profiles.front().name;
  for (int index = 1; index < argc; ++index) {
    const std::string_view word = argv[index];
    if (word == "--profile" && index + 1 < argc) name = argv[index + 1];
    if (word.starts_with("--profile=")) name = word.substr(word.find('=') + 1);
  }
  const ModelProfile profile = choose_profiles({name}).front();
  const BackendKind kind = backend_for({.family = profile.family().name});
  if (!kind.bench)
    throw Failure{Blame::request, errc::invalid_option, "the profile " + name + " has no engine to time"};
  return kind.bench(argc, argv, profile.parameters);
} catch (...) {
  fmt::print(stderr, "backlot: {}\n", current_error().message);
  return 1;
}

int run(int argc, char** argv) {
  const std::string_view command = argc > 1 ? argv[1] : "";
  if ((command == "machine-info" || command == "diagnose") && argc == 3) return answer(command, argv[2]);
  if (command == "bench") return bench(argc - 1, argv + 1);
  if (command == "trial" && argc == 4) try_kernels(std::stoi(argv[2]), argv[3] == std::string_view{"own"});
  if (command == "serve") {
    // The rank exits when its channel closes. This covers a rank that is stopped, and cannot notice.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    serve_supervisor(rank::Channel{Descriptor{rank::supervisor_fd}});
  }
  if (command == "stages" && argc == 3) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    return backend_for({}).stages(Json::parse(argv[2]));
  }
  fmt::print(stderr, "backlot-rank is started by `backlot serve` and `backlot worker`; see `backlot --help`\n");
  return 2;
}

}  // namespace
}  // namespace backlot

int main(int argc, char** argv) {
  try {
    return backlot::run(argc, argv);
  } catch (...) {
    fmt::print(stderr, "backlot-rank: {}\n", backlot::current_error().message);
    return 1;
  }
}
