#include "ops/backlot/client/qualify.hpp"

#include <algorithm>
#include <chrono>
#include <iostream>

#include <fmt/chrono.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ops/backlot/client/checks.hpp"
#include "ops/backlot/client/clip_file.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/client/record.hpp"
#include "ops/backlot/client/video_service.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"
#include "workers/media/video/versions.hpp"

namespace backlot::client {
namespace {

constexpr Size sample_size{448, 256};
constexpr int sample_seconds = 10;

/// What the family that made the job should give for the sample.
Expectation expectation_for(const Json& job) {
  const auto made_it = [&](const ModelFamily* family) { return job.value("family", Json{}) == family->name; };
  const auto found = std::ranges::find_if(model_families(), made_it);
  const ModelFamily& family = found == model_families().end() ? family_named({}) : **found;
  return {sample_size, family.frames_for(sample_seconds).value_or(0), family.format};
}

struct Report {
  std::vector<Check> checks;
  bool synthetic = false;
  Json request;
  Json job;
  std::optional<double> seconds;  ///< From the request to the last byte of the clip.
  Json groups = Json::array();    ///< Those that ran the job.
  std::string why_no_groups;
  std::string encoder;

  std::ptrdiff_t failures() const { return std::ranges::count(checks, false, &Check::passed); }
};

Json sample_request(const QualifyOptions& options) {
  Json request{{"prompt", "A blacksmith hammers a glowing horseshoe on an anvil. Sparks fly, and each blow rings out."},
               {"size", fmt::format("{}x{}", sample_size.width, sample_size.height)},
               {"seconds", sample_seconds},
               {"seed", 42}};
  if (!options.profile.empty()) request["model"] = options.profile;
  if (options.steps) request["num_inference_steps"] = *options.steps;
  return request;
}

void inspect(const std::filesystem::path& path, const std::optional<Expectation>& expected, Report& report) {
  try {
    const ClipMeasures clip = measure_clip(path);
    std::ranges::move(check_clip(clip, expected), std::back_inserter(report.checks));
    report.synthetic |= clip.contents.comment.find("synthetic") != std::string::npos;
  } catch (const Failure& failure) {
    report.checks.push_back({"container", false, "mp4", failure.what()});
  }
}

/// Through a file with no name, which nothing can leave behind.
void inspect_download(std::string_view mp4, Report& report) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{fdopen(memfd_create("clip", MFD_CLOEXEC), "w")};
  if (!file || std::fwrite(mp4.data(), 1, mp4.size(), file.get()) != mp4.size() || std::fflush(file.get()) != 0) {
    throw_errno(Blame::group, errc::output_not_writable, "holding the clip in memory");
  }
  inspect(fmt::format("/proc/self/fd/{}", fileno(file.get())), expectation_for(report.job), report);
}

/// Nothing after SIGINT.
std::optional<Report> qualify_server(const QualifyOptions& options) {
  if (!options.output.empty()) check_writable(options.output);
  std::optional<GpuExpectation> gpus;
  if (!options.expect_gpus.empty()) gpus = GpuExpectation::parse(options.expect_gpus);
  const Endpoint admin{options.endpoint.url, options.admin_key.empty() ? options.endpoint.api_key : options.admin_key};
  Report report{.request = sample_request(options)};
  const auto start = std::chrono::steady_clock::now();
  std::optional<Video> video;
  try {
    video = order_video(options.endpoint.api_key.empty() ? admin : options.endpoint, report.request);
  } catch (const Failure& failure) {
    report.checks.push_back({"request", false, "completed", failure.what()});
    return report;
  }
  if (!video) return std::nullopt;

  report.seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  report.checks.push_back({"request", true, "completed", fmt::format("completed in {:.1f} s", *report.seconds)});
  report.synthetic = video->job.value("synthetic", Json{}) == true;
  report.job = std::move(video->job);
  try {
    report.groups = groups_that_ran(admin, report.job.at("id"));
  } catch (const Failure& failure) {
    report.why_no_groups = failure.what();
  }
  report.encoder = x264_signature(video->mp4);
  if (!options.output.empty()) save_clip(options.output, video->mp4);
  inspect_download(video->mp4, report);
  if (gpus) report.checks.push_back(check_gpus(*gpus, report.groups));
  return report;
}

std::string as_json(const Report& report, const QualifyOptions& options) {
  Json checks = Json::array();
  for (const auto& [name, passed, expected, found] : report.checks) {
    checks.push_back({{"name", name}, {"passed", passed}, {"expected", expected}, {"found", found}});
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Json{} : Json(text); };
  const Json record{{"version", 1},
                    {"at", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
                    {"checker", {{"revision", options.source_revision}, {"ffmpeg", ffmpeg_version()}}},
                    {"encoder", or_null(report.encoder)},
                    {"groups", report.groups},
                    {"incomplete", or_null(report.why_no_groups)}};
  const Json json{{"passed", report.failures() == 0},
                  {"synthetic", report.synthetic},
                  {"checks", checks},
                  {"request", report.request},
                  {"job", report.job},
                  {"elapsed_seconds", report.seconds},
                  {"record", record}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print_record(const Report& report, std::ostream& out) {
  for (const Json& group : report.groups) {
    out << fmt::format("\nRan on {}: {}, with {}\n", group.value("id", ""), group.value("hardware", ""),
                       group.value("profile", ""));
    for (const auto& [name, fact] : group.at("setup").items()) {
      out << fmt::format("  {:18}{}\n", name, fact.get<std::string>());
    }
  }
  if (!report.why_no_groups.empty()) out << "\nWhat it ran on is unknown: " << report.why_no_groups << ".\n";
}

void print_table(const Report& report, std::ostream& out) {
  std::size_t name_width = std::string_view{"CHECK"}.size();
  std::size_t expected_width = std::string_view{"EXPECTED"}.size();
  for (const Check& check : report.checks) {
    name_width = std::max(name_width, check.name.size());
    expected_width = std::max(expected_width, check.expected.size());
  }
  const auto row = [&](std::string_view name, std::string_view result, std::string_view expected,
                       std::string_view found) {
    out << fmt::format("{:{}}  {:6}  {:{}}  {}\n", name, name_width, result, expected, expected_width, found);
  };
  row("CHECK", "RESULT", "EXPECTED", "FOUND");
  for (const Check& check : report.checks) row(check.name, check.passed ? "ok" : "FAILED", check.expected, check.found);
  print_record(report, out);

  out << (report.failures() == 0 ? fmt::format("\nAll {} checks passed.\n", report.checks.size())
                                 : fmt::format("\n{} of {} checks failed.\n", report.failures(), report.checks.size()));
  if (report.synthetic) out << "Note: " << synthetic_notice << ".\n";
}

}  // namespace

int qualify(const QualifyOptions& options) { return qualify(options, std::cout); }

int qualify(const QualifyOptions& options, std::ostream& out) {
  if (!options.file.empty() && !options.expect_gpus.empty()) {
    throw Failure{Blame::request, errc::invalid_option, "a file does not say what made it; --expect-gpus needs --url"};
  }
  if (!options.record.empty()) check_writable(options.record);
  std::optional<Report> report;
  if (options.file.empty()) {
    report = qualify_server(options);
  } else {
    inspect(options.file, std::nullopt, report.emplace());
  }
  if (!report) return interrupted_status;
  const std::string json = as_json(*report, options);
  if (options.json) {
    out << json;
  } else {
    print_table(*report, out);
  }
  out.flush();
  if (!options.record.empty()) save_clip(options.record, json);
  return report->failures() == 0 ? 0 : 1;
}

}  // namespace backlot::client
