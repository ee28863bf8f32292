#include "workers/models/h3/bench.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/h3.hpp"

namespace backlot::test {
namespace {

std::string output_of_bench(std::vector<std::string> arguments) {
  std::vector<char*> argv(arguments.size());
  std::ranges::transform(arguments, argv.begin(), [](std::string& argument) { return argument.data(); });
  const TempDir folder;
  const int file = open((folder / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  const int terminal = dup(STDOUT_FILENO);
  std::fflush(stdout);
  dup2(file, STDOUT_FILENO);

  const int status = h3::bench_main(static_cast<int>(argv.size()), argv.data(), {});

  std::fflush(stdout);
  dup2(terminal, STDOUT_FILENO);
  close(terminal);
  close(file);
  REQUIRE(status == 0);
  return read_file(folder / "out");
}

}  // namespace

TEST_CASE("the benchmark reports each stage") {
  const Json report = Json::parse(output_of_bench(
      {"bench", "--model", tiny_model(), "--device", "cpu", "--workloads", "32x32x107", "--repeats", "1", "--json"}));

  std::string stages;
  for (const Json& stage : report.at("stages")) {
    stages += stage.at("workload").get<std::string>() + ":" + stage.at("stage").get<std::string>() + " ";
    CHECK(stage.at("seconds").get<double>() > 0);
  }
  CHECK(stages ==
        ":load :preview_fit :adaln_table :text_encoder 32x32x107:noise 32x32x107:dit_forward "
        "32x32x107:preview 32x32x107:audio_decoder 32x32x107:video_decoder ");
  CHECK(report.at("synthetic") == false);
}

TEST_CASE("the benchmark times FastH3's forward with dense and with sparse attention") {
  const std::string table = output_of_bench({"bench", "--model", tiny_model(), "--device", "cpu", "--fast",
                                             "--sparsity", "0.5", "--workloads", "32x32x107", "--repeats", "1"});
  CHECK_THAT(table, ContainsSubstring("dit_forward") && ContainsSubstring("sparse_forward") &&
                        ContainsSubstring("sparse_layer"));
}

TEST_CASE("the benchmark runs one rank's share of a group without the others") {
  const std::string table = output_of_bench({"bench", "--model", tiny_model(), "--device", "cpu", "--fast",
                                             "--share-of", "4", "--workloads", "32x32x107", "--repeats", "1"});
  CHECK_THAT(table, ContainsSubstring("one rank of 4") && ContainsSubstring("video_decoder"));
  CHECK_THAT(error_of([] { h3::time_stages({on_cpu()}, 1, 3, {}); }).message, ContainsSubstring("work are 1, 2, 4"));
}

TEST_CASE("the benchmark loads a checkpoint of the size asked for, and removes it") {
  const TempDir scratch;
  const ScopedVariable folder{"TMPDIR", scratch / ""};
  const h3::StageTiming timing = h3::time_loading(on_cpu(), 10'000'000, 2);
  CHECK(timing.file_bytes > 9'000'000);
  CHECK(timing.file_bytes < 11'000'000);
  CHECK(timing.samples.size() == 2);
  CHECK(std::filesystem::is_empty(scratch / ""));
  CHECK_THAT(error_of([] { h3::time_loading(on_cpu(), 20'000'000'000, 1); }).message,
             ContainsSubstring("--synthetic-weights"));
}

TEST_CASE("the benchmark compares fp8 with bf16") {
  const Json report = Json::parse(output_of_bench({"bench", "--model", tiny_model(), "--device", "cpu", "--precision",
                                                   "fp8", "--workloads", "32x32x107", "--repeats", "1", "--json"}));
  for (const char* part : {"video", "audio"}) {
    const auto error = report.at("distances").at(0).at(part).get<double>();
    CHECK(error > 0.01);
    CHECK(error < 0.1);
  }
}

TEST_CASE("the benchmark compares each stage that is in 8 bits, and no other") {
  const auto compared = [](const std::string& flag) {
    return Json::parse(output_of_bench({"bench", "--model", tiny_model(), "--device", "cpu", "--fast", flag, "int8",
                                        "--workloads", "32x32x107", "--repeats", "1", "--prompt-tokens", "70",
                                        "--sharp-attention", "--loud-channels", "--json"}))
        .at("distances");
  };
  const Json decoder = compared("--decoder-precision");
  REQUIRE(decoder.size() == 1);
  CHECK(decoder[0].at("psnr").get<double>() > 45);

  const Json attention = compared("--attention-precision");
  REQUIRE(attention.size() == 2);
  CHECK(attention[1].at("stage") == "sparse_forward");
  CHECK(attention[1].at("video").get<double>() > 0);
}

TEST_CASE("the workloads have the rows that the manual gives") {
  const auto rows = [](const char* name) {
    const auto workload = h3::Workload::parse(name);
    return h3::Trial{}.prompt_tokens + LatentShape::of(workload.size, workload.frames).media_rows();
  };
  CHECK(rows("Q") == 8938);
  CHECK(rows("F") == 37774);
  CHECK(rows("448x256x243") == 8938);
  for (const char* bad : {"", "G", "448x256", "448x256x240", "450x256x243", "448x256x243x", "4096x4096x124"}) {
    CHECK_THAT(error_of([&] { h3::Workload::parse(bad); }).message, ContainsSubstring("is no workload"));
  }
}

}  // namespace backlot::test
