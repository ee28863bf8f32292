#include "workers/engine/trials/trials.hpp"

#include <csignal>
#include <fstream>
#include <thread>

#include <ATen/ops/ones.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/ranks/kernel_set.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/support/skip.hpp"
#include "workers/engine/trials/course.hpp"
#include "workers/group/process.hpp"
#include "workers/tensor/attention.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

using namespace tensor;
using Kernels = std::vector<Kernel>;

/// The candidates of this file are the CPU's attention, each with a fault planted in it but the last.
namespace planted {
constexpr Kernel hangs = Kernel::hopper;
constexpr Kernel crashes = Kernel::portable;
constexpr Kernel spoils_one_row = Kernel::nvidia;
constexpr Kernel overflows = Kernel::cudnn_ragged;  ///< It is right but for sharp logits.
constexpr Kernel throws = Kernel::cudnn;
constexpr Kernel right_only_once = Kernel::row_scales;
constexpr Kernel does_not_fit = Kernel::cublas;
constexpr Kernel right = Kernel::flash;
}  // namespace planted

Tensor planted_result(Kernel kernel, const Tensor& wanted) {
  static int calls = 0;
  const Tensor result = wanted.clone();
  if (kernel == planted::hangs) std::this_thread::sleep_for(std::chrono::hours{1});
  if (kernel == planted::crashes) std::raise(SIGKILL);
  if (kernel == planted::throws) throw std::runtime_error{"no kernel image"};
  if (kernel == planted::spoils_one_row) result[-1].narrow(0, 16, 16).mul_(1.05);
  if (kernel == planted::right_only_once && calls++ > 0) result[0].zero_();
  return kernel == planted::does_not_fit ? Tensor{} : result;
}

/// A softmax that does not subtract the largest logit.
Tensor naive_attention(const Tensor& qkv) {
  const auto heads = qkv.to(at::kFloat).transpose(1, 2).chunk(3, 1);
  const Tensor weights = (heads[0].matmul(heads[1].mT()) / std::sqrt(qkv.size(3))).exp();
  return (weights.matmul(heads[2]) / weights.sum(-1, true)).transpose(1, 2).flatten(2).flatten(0, 1);
}

Contest contest_among(Kernels candidates) { return {Operation::attention, std::move(candidates), {1, 300, 2, 16}}; }

const Referee planting_referee{{"/proc/self/exe", "planted trials"}, std::chrono::seconds{10}};

std::vector<Verdict> verdicts_in(const Standings& standings) {
  std::vector<Verdict> verdicts(standings.size());
  std::ranges::transform(standings, verdicts.begin(), &KernelTrial::verdict);
  return verdicts;
}

/// A child that answers with these lines, and counts its lives in `folder`.
Referee scripted(const Standings& answers, const std::filesystem::path& folder) {
  std::vector<std::string> command{"sh", "-c", R"(echo >>"$0/lives"; printf '%s\n' '{"verdict":"right"}' "$@" >&4)",
                                   folder};
  for (const KernelTrial& answer : answers) command.push_back(to_text(answer));
  return {command};
}

KernelTrial right_in(double seconds, Kernel kernel = {}) { return {kernel, Verdict::right, seconds}; }

KernelTrials trials_on_gpu(Precision precision) {
  using enum cuda::Activation;
  const Lineup lineup = Lineup::of({{{"kernels", kernel_set()}}}, {precision}, /*on_gpu=*/true);
  std::vector<std::int32_t> sizes(40, 64);
  sizes[1] = sizes[20] = 5;
  const ServedShapes shapes{{1, 38 * 64 + 10, 7, 128, sizes, 2, 0.5},
                            {{1031, 5376, 1536}, {1031, 5376, 2048, swiglu}, {1031, 2048, 1024, gelu, true}}};
  return KernelTrials::on(0, lineup, lineup.contests(shapes, {precision}));
}

}  // namespace

TEST_CASE("planted trials", "[.]") {
  serve_trials([](const Contest& contest) -> Judge {
    if (contest.attention.heads == 0) throw std::runtime_error{"the GPU is busy"};
    Course course{contest, at::kCPU};
    course.hurdles.resize(1);
    Hurdle& hurdle = course.hurdles.front();
    hurdle.run = [qkv = hurdle.qkv](Kernel kernel) {
      return kernel == planted::overflows ? naive_attention(qkv)
                                          : planted_result(kernel, attention(qkv, 2, Mask::none));
    };
    return [course](Kernel kernel) { return course.judge(kernel); };
  });
}

TEST_CASE("a kernel that hangs, crashes, throws or is wrong is passed over for one that is right") {
  using namespace planted;
  using enum Verdict;
  const TempDir folder;
  const ScopedKernels restored;
  const KernelTrials trials{.contests = {contest_among({hangs, crashes, throws, spoils_one_row, overflows,
                                                        right_only_once, does_not_fit, planted::right})},
                            .cache = {folder.path(), "gpu", "build"},
                            .referee = planting_referee};

  const KernelFacts facts = trials.choose(Mesh::alone(1));

  const Standings standings = trials.cache.find(trials.contests[0]).value();
  CHECK(verdicts_in(standings) == std::vector{hung, failed, failed, wrong, wrong, wrong, unfit, Verdict::right});
  CHECK(kernels_for(Operation::attention) == Kernels{planted::right});
  CHECK_THAT(facts.at("kernel_attention"),
             Catch::Matchers::Matches(R"(flash \d+\.\d\d ms, hopper hung, portable failed, .*)"));
  for (const char* cause :
       {"no answer came in 10 s", "killed by signal 9", "no kernel image", "where rounding explains", "delete "})
    CHECK_THAT(facts.at("kernel_warning"), ContainsSubstring(cause));
  CHECK(recalled({trials}) == facts);
}

TEST_CASE("with nowhere to keep a faulty kernel's result, the remedy is a restart") {
  const TempDir folder;
  const ScopedKernels restored;
  const KernelTrials trials{.contests = {contest_among({Kernel::hopper})},
                            .cache = {"", "gpu", "build"},
                            .referee = scripted({{.verdict = Verdict::wrong, .detail = "it is off"}}, folder.path())};
  CHECK_THAT(trials.choose(Mesh::alone(1)).at("kernel_warning"), ContainsSubstring("restart the worker to try it"));
}

TEST_CASE("a contest that cannot be held leaves the safest kernel, and is held again at the next start") {
  const TempDir folder;
  const ScopedKernels restored;
  Contest impossible = contest_among({planted::hangs, planted::right});
  impossible.attention.heads = 0;
  Contest possible = contest_among({planted::right});
  possible.operation = Operation::decoder_attention;
  KernelTrials trials{
      .contests = {impossible, possible}, .cache = {folder.path(), "gpu", "build"}, .referee = planting_referee};

  SECTION("since its inputs cannot be made") {
    CHECK_THAT(trials.choose(Mesh::alone(1)).at("kernel_warning"), ContainsSubstring("the GPU is busy"));
    CHECK(trials.cache.find(possible));
  }
  SECTION("since backlot has been replaced on the disk") {
    trials.referee.excuse = "it has changed";
    CHECK_THAT(trials.choose(Mesh::alone(1)).at("kernel_warning"), ContainsSubstring("it has changed; restart"));
  }
  SECTION("since there is no program to hold it") {
    trials.referee.command = {folder.path() / "absent"};
    CHECK(trials.choose(Mesh::alone(1)).at("kernel_attention") == "flash untried, hopper untried");
  }
  CHECK(kernels_for(Operation::attention) == Kernels{planted::right});
  CHECK_FALSE(trials.cache.find(impossible));
  CHECK(recalled({trials}).empty());
}

TEST_CASE("the fastest right kernel comes first, unless it is nearly a tie or another is forced") {
  using enum Kernel;
  const Standings standings{
      right_in(1.00, hopper), {nvidia, Verdict::wrong}, right_in(0.99, cudnn), right_in(0.5, flash)};
  CHECK(ranking(standings) == Kernels{flash, hopper, cudnn});
  CHECK(ranking(standings, cudnn) == Kernels{cudnn, flash, hopper});
  CHECK(ranking(standings, nvidia) == ranking(standings));
  CHECK(summary(standings, ranking(standings)) == "flash 500.00 ms, hopper 1000.00 ms, cudnn 990.00 ms, nvidia wrong");
  CHECK(summary({standings[1]}, ranking({standings[1]})) == "the plain form, nvidia wrong");
}

TEST_CASE("all ranks pass over a kernel that is wrong on one, and go by the slowest") {
  const TempDir folder;
  const ScopedKernels restored;
  const std::array<Standings, 3> answers{Standings{right_in(1), right_in(2), right_in(3)},
                                         Standings{right_in(1), right_in(9), right_in(3)},
                                         Standings{right_in(1), right_in(2), {.verdict = Verdict::wrong}}};
  std::array<KernelFacts, 3> facts;
  std::vector<KernelTrials> of_ranks(3);
  on_ranks(3, [&](const Placement& place) {
    const KernelTrials& trials =
        of_ranks[place.rank] = {.contests = {contest_among({Kernel::cudnn, Kernel::hopper, Kernel::flash})},
                                .referee = scripted(answers.at(place.rank), folder.path())};
    facts.at(place.rank) = trials.facts_of(trials.agree({place.rank, place.peers}));
  });
  for (const KernelFacts& of_rank : facts)
    CHECK(of_rank.at("kernel_attention") == "cudnn 1000.00 ms, hopper 9000.00 ms, flash wrong");
  CHECK_THAT(facts[0].at("kernel_warning"), ContainsSubstring("rank 2"));
  CHECK(recalled(of_ranks).at("kernel_attention") == facts[0].at("kernel_attention"));
}

TEST_CASE("a contest is held once for a GPU, a build and its shapes") {
  const TempDir folder;
  const Referee referee = scripted({right_in(1)}, folder.path());
  const Contest contest = contest_among({Kernel::flash});
  const auto lives_after = [&](const TrialCache& cache, const Contest& held) {
    CHECK(verdicts_in(cache.find_or_hold({held}, referee).at(0)) == std::vector{Verdict::right});
    return std::filesystem::file_size(folder.path() / "lives");
  };
  const std::filesystem::path kept = folder.path() / "kernels";
  const TrialCache cache{kept, "gpu", "build"};
  Contest longer = contest;
  ++longer.attention.rows;

  CHECK(lives_after(cache, contest) == 1);
  CHECK(lives_after(cache, contest) == 1);
  CHECK(lives_after(cache, longer) == 2);
  CHECK(lives_after({kept, "another", "build"}, contest) == 3);
  CHECK(lives_after({kept, "gpu", "another"}, contest) == 4);
  for (const auto& file : std::filesystem::directory_iterator{kept}) std::ofstream{file.path()} << R"([{"kern)";
  CHECK(lives_after({kept, "gpu", "build"}, contest) == 5);
  CHECK(lives_after({kept, "gpu", "build"}, contest) == 5);
  const TrialCache unwritable{folder.path() / "lives/kernels", "gpu", "build"};
  CHECK(lives_after(unwritable, contest) == 6);
  CHECK(lives_after(unwritable, contest) == 6);
}

TEST_CASE("a kernel that fails only once is not held against it") {
  const TempDir folder;
  const Referee referee{{"sh", "-c", R"(echo "$1" >&4; mkdir "$0/once" 2>/dev/null || echo "$1" >&4)", folder.path(),
                         to_text(right_in(1))}};
  CHECK(verdicts_in(referee.hold({contest_among({Kernel::flash})}).at(0)) == std::vector{Verdict::right});
}

TEST_CASE("a GPU whose plainest products are faulty serves nothing") {
  const TempDir folder;
  const ScopedKernels restored;
  const auto [operation, verdict, code] =
      GENERATE(table<Operation, Verdict, std::string>({{Operation::swiglu_product, Verdict::wrong, "kernel_mismatch"},
                                                       {Operation::fp8_product, Verdict::failed, "no_float8"}}));
  const KernelTrials trials{
      .contests = {{operation,
                    {Kernel::cublas},
                    {},
                    {},
                    operation == Operation::fp8_product ? cuda::Rounding::float8 : cuda::Rounding::none}},
      .cache = {folder.path(), "gpu", "build"},
      .referee = scripted({{.verdict = verdict}}, folder.path())};
  CHECK(error_of([&] { trials.choose(Mesh::alone(1)); }).code.name() == code);
  CHECK(recalled({trials}).empty());
}

TEST_CASE("the portable set on Hopper has no kernel that a B200 lacks") {
  if (!built_with_cuda()) return note_skip("it needs a build with nvcc");
  const Lineup b200{.with_nvidia = true};
  const Lineup portable{.set = Lineup::Set::portable, .on_hopper = true, .with_nvidia = true};
  for (const auto& [operation, kernels] : KernelChoice::built_in().ranked) {
    Kernels wanted = b200.candidates(operation);
    std::erase(wanted, Kernel::row_scales);  // The same call, but another kernel.
    CHECK(portable.candidates(operation) == wanted);
  }
  CHECK(b200.candidates(Operation::sparse_attention) == Kernels{Kernel::nvidia, Kernel::portable});
  CHECK(portable.candidates(Operation::fp8_product) == Kernels{Kernel::cublas});
  CHECK(Lineup{.set = Lineup::Set::plain, .on_hopper = true}.candidates(Operation::attention) ==
        Kernels{Kernel::flash});
}

TEST_CASE("the error of a result is that of its worst run, and NaN is never within a limit") {
  const Tensor wanted = at::ones({1000, 256});
  const Tensor got = wanted.clone();
  got[999].narrow(0, 128, 128).fill_(1.5);
  CHECK(worst_error(got, wanted, 128) == Approx(0.5));
  got[3][7] = NAN;
  CHECK(std::isnan(worst_error(got, wanted, 128)));
}

TEST_CASE("on a GPU, every candidate is right at small shapes of the release's widths", "[gpu]") {
  if (!have_kernels()) return;
  const KernelTrials trials = trials_on_gpu(GENERATE(Precision::bf16, Precision::fp8, Precision::int8));
  for (const Standings& standings : trials.referee.hold(trials.contests)) {
    for (const KernelTrial& trial : standings) {
      CAPTURE(name_of(trial.kernel), trial.detail);
      CHECK(trial.verdict == Verdict::right);
    }
  }
}

TEST_CASE("a kernel that does nothing, faults or hangs on the GPU itself costs only its place", "[gpu]") {
  if (!have_kernels()) return;
  const auto [fault, verdict] = GENERATE(
      table<std::string, Verdict>({{"idles", Verdict::wrong}, {"faults", Verdict::failed}, {"hangs", Verdict::hung}}));
  const ScopedVariable planted{"PLANTED_FAULT", fault};
  const ScopedVariable library{"BACKLOT_NVIDIA_KERNELS", program_folder() / "libfaulty_nvidia_kernels.so"};
  KernelTrials trials = trials_on_gpu(Precision::bf16);
  trials.referee.time_limit = std::chrono::seconds{8};
  Contest contest = trials.contests.at(1);
  contest.candidates = {Kernel::nvidia, Kernel::portable};

  const Standings standings = trials.referee.hold({contest}).at(0);

  CAPTURE(standings.at(0).detail, standings.at(1).detail);
  CHECK(verdicts_in(standings) == std::vector{verdict, Verdict::right});
  CHECK(ranking(standings, Kernel::nvidia) == Kernels{Kernel::portable});
}

}  // namespace backlot::test
