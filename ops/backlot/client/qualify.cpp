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
#include "ops/backlot/client/samples.hpp"
#include "ops/backlot/client/video_service.hpp"
#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"
#include "workers/media/video/mp4_reader.hpp"
#include "workers/media/video/noise.hpp"
#include "workers/media/video/versions.hpp"

namespace backlot::client {
namespace {

const ModelFamily& family_of(const Json& job) {
  const auto made_it = [&](const ModelFamily* family) { return job.value("family", Json{}) == family->name; };
  const auto found = std::ranges::find_if(model_families(), made_it);
  return found == model_families().end() ? family_named({}) : **found;
}

/// Something that was not tried, and so has neither passed nor failed.
struct Skipped {
  std::string name;
  std::string reason;
};

/// A fault that was waited out. It fails no check, but whoever qualifies a server wants to know of it.
struct Retry {
  std::string purpose;
  std::string code;
  std::string message;  ///< The first of its kind.
  int times = 1;
};

/// What came of one sample, or of a file.
struct Trial {
  std::vector<Check> checks;
  std::vector<Skipped> skipped;
  bool synthetic = false;
  Json request;
  Json job;                       ///< Null unless it completed.
  std::optional<double> seconds;  ///< From the request to the last byte of the clip.
  std::string encoder;
};

/// The small sample's trial, with the checks of all the rest.
struct Report : Trial {
  Json full_size;
  std::vector<std::string> kept;  ///< The clips that were saved.
  Json groups = Json::array();    ///< Those that ran the jobs.
  std::string why_no_groups;
  std::vector<Retry> retries;

  std::ptrdiff_t failures() const { return std::ranges::count(checks, false, &Check::passed); }
};

Json sample_request(const Sample& sample, const QualifyOptions& options) {
  Json request{{"prompt", sample.prompt},
               {"size", fmt::format("{}x{}", sample.size.width, sample.size.height)},
               {"seconds", sample.seconds},
               {"seed", 42}};
  if (!options.profile.empty()) request["model"] = options.profile;
  if (options.steps) request["num_inference_steps"] = *options.steps;
  return request;
}

void inspect_picture(const ClipMeasures& clip, Size size, Trial& trial) {
  const bool is_small = std::min(size.width, size.height) < NoiseMeter::least_side;
  for (Check& check : check_picture(clip)) {
    if (trial.synthetic) {
      trial.skipped.push_back({check.name, "it is for trained weights"});
    } else if (is_small && check.name == "not_noise") {
      trial.skipped.push_back({check.name, fmt::format("it needs {} pixels on each side", NoiseMeter::least_side)});
    } else {
      trial.checks.push_back(std::move(check));
    }
  }
}

void inspect(const std::filesystem::path& path, const std::optional<Expectation>& expected, Trial& trial) {
  try {
    const ClipMeasures clip = measure_clip(path);
    std::ranges::move(check_clip(clip, expected), std::back_inserter(trial.checks));
    trial.synthetic |= clip.contents.comment.find("synthetic") != std::string::npos;
    if (const auto& video = clip.contents.video) inspect_picture(clip, video->size, trial);
  } catch (const Failure& failure) {
    trial.checks.push_back({"container", false, "mp4", failure.what()});
  }
}

/// Through a file with no name, which nothing can leave behind.
void inspect_download(std::string_view mp4, const Expectation& expected, Trial& trial) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{fdopen(memfd_create("clip", MFD_CLOEXEC), "w")};
  if (!file || std::fwrite(mp4.data(), 1, mp4.size(), file.get()) != mp4.size() || std::fflush(file.get()) != 0) {
    throw_errno(Blame::group, errc::output_not_writable, "holding the clip in memory");
  }
  inspect(fmt::format("/proc/self/fd/{}", fileno(file.get())), expected, trial);
}

/// Empty if the second sample is to be made, now that the first has told what the model is.
std::string why_not_full_size(const Json& first_job, const QualifyOptions& options) {
  if (options.samples == "small") return "--samples small leaves it out";
  if (first_job.is_null()) return "the small sample's request failed";
  if (options.samples == "both") return "";
  const auto is_of_demo = [](const Json& warning) { return warning.value("code", "") == "demo_model"; };
  const bool is_toy = first_job.value("synthetic", Json{}) == true ||
                      std::ranges::any_of(first_job.value("warnings", Json::array()), is_of_demo);
  return is_toy ? "the weights are random or a toy's; --samples both asks for it" : "";
}

bool is_our_clip(const std::filesystem::path& path) try {
  return !Mp4Reader{path}.tags().provenance.empty();
} catch (const Failure&) {
  return false;
}

/// For a name that the user did not give, and that may be their own file's.
void check_replaceable(const std::filesystem::path& path) {
  check_writable(path);
  if (!std::filesystem::exists(path) || is_our_clip(path)) return;
  throw Failure{Blame::request, errc::output_not_writable,
                fmt::format("{} is not a clip that backlot made, and the full-size sample would replace it; move it "
                            "away, or give another --output",
                            path.string())};
}

class ServerQualification {
public:
  explicit ServerQualification(const QualifyOptions& options)
      : options_{options},
        admin_{options.endpoint.url, options.admin_key.empty() ? options.endpoint.api_key : options.admin_key} {
    if (!options.expect_gpus.empty()) gpus_ = GpuExpectation::parse(options.expect_gpus);
    if (options.output.empty()) return;
    check_writable(options.output);
    full_size_output_ = std::filesystem::path{options.output}.replace_extension("full-size.mp4");
    if (options.samples != "small") check_replaceable(full_size_output_);
  }

  /// Nothing after SIGINT.
  std::optional<Report> run() && {
    if (!try_sample(Sample::small(), options_.output, report_)) return std::nullopt;
    if (std::string reason = why_not_full_size(report_.job, options_); !reason.empty()) {
      report_.skipped.push_back({"full_size", std::move(reason)});
    } else if (!try_full_size()) {
      return std::nullopt;
    }
    if (gpus_ && !report_.job.is_null()) {
      report_.checks.push_back(check_gpus(*gpus_, report_.why_no_groups.empty() ? report_.groups : Json::array()));
    }
    return std::move(report_);
  }

private:
  /// False after SIGINT.
  bool try_sample(const Sample& sample, const std::string& output, Trial& trial) {
    trial.request = sample_request(sample, options_);
    const auto start = std::chrono::steady_clock::now();
    std::optional<Video> video;
    try {
      video = order_video(options_.endpoint.api_key.empty() ? admin_ : options_.endpoint, trial.request,
                          std::chrono::seconds{options_.retry_seconds},
                          [this](std::string_view purpose, const Error& cause) { note_retry(purpose, cause); });
    } catch (const Failure& failure) {
      trial.checks.push_back({"request", false, "completed", failure.what()});
      return true;
    }
    if (!video) return false;

    trial.seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
    trial.checks.push_back({"request", true, "completed", fmt::format("completed in {:.1f} s", *trial.seconds)});
    trial.synthetic = video->job.value("synthetic", Json{}) == true;
    trial.job = std::move(video->job);
    add_groups_of(trial.job);
    trial.encoder = x264_signature(video->mp4);
    if (!output.empty()) save_clip(report_.kept.emplace_back(output), video->mp4);
    inspect_download(video->mp4, sample.from(family_of(trial.job)), trial);
    return true;
  }

  void note_retry(std::string_view purpose, const Error& cause) {
    const std::string code{cause.code.name()};
    for (Retry& known : report_.retries) {
      if (known.purpose != purpose || known.code != code) continue;
      ++known.times;
      return;
    }
    report_.retries.push_back({std::string{purpose}, code, cause.message});
  }

  bool try_full_size() {
    Trial trial;
    if (!try_sample(Sample::full_size(family_of(report_.job)), full_size_output_, trial)) return false;
    for (Check& check : trial.checks) report_.checks.emplace_back(std::move(check)).name.insert(0, "full_size.");
    for (Skipped& each : trial.skipped) report_.skipped.emplace_back(std::move(each)).name.insert(0, "full_size.");
    report_.synthetic |= trial.synthetic;
    report_.full_size = {{"request", trial.request}, {"job", trial.job}, {"elapsed_seconds", trial.seconds}};
    return true;
  }

  void add_groups_of(const Json& job) {
    try {
      for (const Json& group : groups_that_ran(admin_, job.at("id"))) {
        const auto is_it = [&](const Json& known) { return known.at("id") == group.at("id"); };
        if (std::ranges::none_of(report_.groups, is_it)) report_.groups.push_back(group);
      }
    } catch (const Failure& failure) {
      report_.why_no_groups = failure.what();
    }
  }

  const QualifyOptions& options_;
  const Endpoint admin_;
  std::optional<GpuExpectation> gpus_;
  std::string full_size_output_;
  Report report_;
};

std::string as_json(const Report& report, const QualifyOptions& options) {
  Json checks = Json::array();
  for (const auto& [name, passed, expected, found] : report.checks) {
    checks.push_back({{"name", name}, {"passed", passed}, {"expected", expected}, {"found", found}});
  }
  Json skipped = Json::array();
  for (const auto& [name, reason] : report.skipped) skipped.push_back({{"name", name}, {"reason", reason}});
  Json retries = Json::array();
  for (const auto& [purpose, code, message, times] : report.retries) {
    retries.push_back({{"purpose", purpose}, {"code", code}, {"message", message}, {"times", times}});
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
                  {"skipped", skipped},
                  {"retries", retries},
                  {"request", report.request},
                  {"job", report.job},
                  {"elapsed_seconds", report.seconds},
                  {"full_size", report.full_size},
                  {"record", record}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void print_record(const Report& report, std::ostream& out) {
  for (const Json& group : report.groups) {
    out << fmt::format("\nRan on {}: {}, with {}\n", group.value("id", ""), group.value("hardware", ""),
                       group.value("profile", ""));
    for (const auto& [name, fact] : group.at("setup").items()) {
      out << fmt::format("  {:26}{}\n", name, fact.get<std::string>());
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
  if (!report.skipped.empty()) out << '\n';
  for (const auto& [name, reason] : report.skipped) out << fmt::format("{} was not applied: {}.\n", name, reason);
  print_record(report, out);

  out << (report.failures() == 0 ? fmt::format("\nAll {} checks passed.\n", report.checks.size())
                                 : fmt::format("\n{} of {} checks failed.\n", report.failures(), report.checks.size()));
  for (const auto& [purpose, code, message, times] : report.retries) {
    out << fmt::format("Warning: it took {} more {} to {}: {}\n", times, times == 1 ? "try" : "tries", purpose,
                       message);
  }
  if (!report.kept.empty()) out << fmt::format("Kept {}.\n", fmt::join(report.kept, " and "));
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
    report = ServerQualification{options}.run();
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
