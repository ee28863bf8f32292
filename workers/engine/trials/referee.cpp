#include "workers/engine/trials/referee.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "scheduler/base/content.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/group/process.hpp"

namespace backlot::tensor {
namespace {

// The child finds its contests in a file. It answers in lines: one when a contest is prepared, and one for each trial.
constexpr int contests_fd = 3;
constexpr int answers_fd = 4;

/// One life of the child.
class TrialProcess {
public:
  TrialProcess(const std::vector<std::string>& command, const std::vector<Contest>& contests) {
    const std::string text = to_text(contests);
    const Descriptor file{::memfd_create("contests", MFD_CLOEXEC)};
    std::array<int, 2> ends{};
    if (!file.write_all(text.data(), text.size()) || ::pipe2(ends.data(), O_CLOEXEC) != 0)
      throw_errno(Blame::group, errc::spawn_failed, "preparing the kernels' trials");
    answers_ = Descriptor{ends[0]};
    const Descriptor writing{ends[1]};
    process_.emplace(command, std::vector{file.get(), writing.get()});
  }
  TrialProcess(const TrialProcess&) = delete;
  TrialProcess& operator=(const TrialProcess&) = delete;

  ~TrialProcess() {
    process_->kill();
    // One that is stuck in the driver cannot be killed, and must not hold us up too.
    if (!ends_soon()) std::thread{[stuck = std::move(*process_)] {}}.detach();
  }

  /// Its next line, or else what became of it, as a trial.
  KernelTrial next(std::chrono::milliseconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (pending_.find('\n') == std::string::npos) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      if (left.count() <= 0)
        return {.verdict = Verdict::hung, .detail = fmt::format("no answer came in {:g} s", limit.count() / 1e3)};
      pollfd watch{.fd = answers_.get(), .events = POLLIN};
      if (::poll(&watch, 1, static_cast<int>(left.count())) <= 0) continue;
      std::array<char, 4096> bytes{};
      const ssize_t count = TEMP_FAILURE_RETRY(::read(answers_.get(), bytes.data(), bytes.size()));
      if (count <= 0)
        return {.verdict = Verdict::failed, .detail = "its process " + (ends_soon() ? process_->wait() : "is stuck")};
      pending_.append(bytes.data(), count);
    }
    const std::size_t end = pending_.find('\n');
    const Json line = Json::parse(pending_.substr(0, end), nullptr, /*allow_exceptions=*/false);
    pending_.erase(0, end + 1);
    return line.is_object() ? line.get<KernelTrial>()
                            : KernelTrial{.verdict = Verdict::failed, .detail = "it garbled its answer"};
  }

private:
  bool ends_soon() {
    for (int look = 0; look < 2000 && process_->running(); ++look)
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    return !process_->running();
  }

  Descriptor answers_;
  std::optional<Process> process_;
  std::string pending_;
};

/// Only libtorch's allocator has a type of error for it. CUDA, cuBLAS and cuDNN say so in words.
bool lacks_memory(const Error& error) {
  const auto says = [&](const char* words) { return error.message.find(words) != std::string::npos; };
  return error.code == errc::out_of_memory || says("out of memory") || says("ALLOC_FAILED") ||
         says("ALLOCATION_FAILED");
}

bool is_clean(const KernelTrial& trial) { return trial.verdict == Verdict::right || trial.verdict == Verdict::unfit; }

/// Adds to `standings` until it has them all, or a child has had to end. `forgiven` has those that had a first chance.
void hear_one_child(const Referee& referee, const std::vector<Contest>& contests, std::vector<Standings>& standings,
                    std::set<std::pair<const Standings*, Kernel>>& forgiven) {
  std::vector<Contest> left;
  std::vector<Standings*> results;
  for (std::size_t index = 0; index < contests.size(); ++index) {
    Contest contest = contests[index];
    contest.candidates.erase(contest.candidates.begin(), contest.candidates.begin() + std::ssize(standings[index]));
    if (contest.candidates.empty()) continue;
    left.push_back(std::move(contest));
    results.push_back(&standings[index]);
  }
  const auto leave_untried = [&](std::size_t first, std::size_t end, const std::string& why) {
    for (std::size_t index = first; index < end; ++index) {
      for (const Kernel kernel : left[index].candidates) results[index]->push_back({kernel, Verdict::untried, 0, why});
    }
  };

  if (!referee.excuse.empty()) return leave_untried(0, left.size(), referee.excuse);
  std::optional<TrialProcess> child;
  try {
    child.emplace(referee.command, left);
  } catch (const Failure& failure) {
    return leave_untried(0, left.size(), failure.what());
  }
  for (std::size_t index = 0; index < left.size(); ++index) {
    if (const KernelTrial prepared = child->next(3 * referee.time_limit); prepared.verdict != Verdict::right) {
      // What hangs before any candidate has run would hang again for each contest.
      return leave_untried(index, prepared.verdict == Verdict::hung ? left.size() : index + 1, prepared.detail);
    }
    for (const Kernel kernel : left[index].candidates) {
      KernelTrial trial = child->next(referee.time_limit);
      trial.kernel = kernel;
      if (trial.verdict >= Verdict::failed && forgiven.emplace(results[index], kernel).second) return;
      results[index]->push_back(trial);
      if (!is_clean(trial)) return;
    }
  }
}

}  // namespace

std::vector<Standings> Referee::hold(const std::vector<Contest>& contests) const {
  std::vector<Standings> standings(contests.size());
  const auto is_whole = [](const Contest& contest, const Standings& so_far) {
    return so_far.size() == contest.candidates.size();
  };
  std::set<std::pair<const Standings*, Kernel>> forgiven;
  while (!std::ranges::equal(contests, standings, is_whole)) hear_one_child(*this, contests, standings, forgiven);
  return standings;
}

void serve_trials(const std::function<Judge(const Contest&)>& prepare) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Descriptor answers{answers_fd};
  const auto answer = [&](const std::function<KernelTrial()>& action) {
    KernelTrial trial;
    try {
      trial = action();
    } catch (...) {
      const Error error = current_error();
      trial = {.verdict = lacks_memory(error) ? Verdict::untried : Verdict::failed, .detail = error.message};
    }
    const std::string line = to_text(trial) + "\n";
    // Destructors do not run: after a CUDA fault they can hang.
    if (!answers.write_all(line.data(), line.size()) || !is_clean(trial)) std::_Exit(EXIT_SUCCESS);
  };
  for (const Contest& contest : Json::parse(Content{Descriptor{contests_fd}}.read()).get<std::vector<Contest>>()) {
    Judge judge;
    answer([&] {
      judge = prepare(contest);
      return KernelTrial{.verdict = Verdict::right};
    });
    for (const Kernel kernel : contest.candidates) answer([&] { return judge(kernel); });
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace backlot::tensor
