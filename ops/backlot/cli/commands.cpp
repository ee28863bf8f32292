#include "ops/backlot/cli/commands.hpp"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <optional>
#include <thread>

#include <unistd.h>

#include "actors/runtime/log.hpp"
#include "ops/backlot/cli/bench_encoder.hpp"
#include "ops/backlot/cli/film_server.hpp"
#include "ops/backlot/client/interrupt.hpp"
#include "ops/backlot/film/render.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "ops/backlot/service/profiles.hpp"
#include "ops/backlot/service/service.hpp"
#include "ops/backlot/service/stores.hpp"
#include "scheduler/base/crypto.hpp"
#include "workers/group/process.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::milliseconds tend_interval{50};

std::atomic<int> stop_signals = 0;

bool asked_to_stop() { return stop_signals > 0; }

/// The first signal asks for an orderly stop, and a second ends the process at once. Jobs survive either.
void catch_stop_signals() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int signal) {
    if (++stop_signals > 1) std::_Exit(128 + signal);
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before {};
    ::sigaction(signal, nullptr, &before);
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);  // As under nohup.
  }
}

Failure usage_error(const std::string& message) { return Failure{Blame::request, errc::invalid_option, message}; }

fs::path default_data_folder() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state && *state) return fs::path{state} / "backlot";
  if (const char* home = std::getenv("HOME"); home && *home) return fs::path{home} / ".local/state/backlot";
  throw usage_error("HOME is not set; pass --data-dir");
}

/// Fills in the paths that depend on where backlot is.
void locate_engine(ServiceOptions& options) {
  options.rank_program = program_folder() / "backlot-rank";
  options.bundled_models = program_folder().parent_path() / "share/backlot/models";
}

/// What to tell the user if the profile runs a bundled checkpoint.
std::optional<std::string> toy_notice(const ModelProfile& profile) {
  if (!profile.bundled) return std::nullopt;
  const std::string& name = profile.family().names.back();
  if (profile.demo) {
    return fmt::format(
        "This is not {}. With no --model, backlot runs its demo model: a toy that only knows a red, green, blue, "
        "yellow or white ball that bounces, at 448x256.",
        name);
  }
  return fmt::format(
      "This is not {}. With no --model of its own, the profile {} runs a small checkpoint with random weights, whose "
      "clips are patches of colour and a noise.",
      name, profile.name);
}

int serve(ServiceOptions options) {
  if (options.redis.empty() && !(options.api && options.workers)) {
    throw usage_error(
        "API nodes and workers that run apart meet in Redis; pass --redis URL, and the same --store to each");
  }
  if (options.data_dir.empty()) options.data_dir = default_data_folder();
  logging::start(options.log_level, options.log_format);
  locate_engine(options);
  require_named_model(options);
  for (const ModelProfile& profile : served_profiles(options)) {
    if (const auto notice = toy_notice(profile)) logging::warning("{}", *notice);
  }

  Service service{options};
  catch_stop_signals();
  while (!asked_to_stop()) {
    if (!service.tend()) return 1;
    std::this_thread::sleep_for(tend_interval);
  }
  logging::info("draining");
  service.drain();
  return 0;
}

/// Runs a client of a server that lives only as long as it does, and keeps its files in `folder`. That is never a
/// server's own Redis or store, though the settings may name them: it would take that server's jobs.
int with_private_server(ServiceOptions options, const fs::path& folder,
                        const std::function<int(const client::Endpoint&)>& run_client) {
  options.data_dir = folder;
  options.allow_private_urls = true;  // The URLs are its own user's.
  options.throwaway = true;
  options.port = 0;
  options.admin_key = random_hex(32);
  options.drain_seconds = 0;

  catch_stop_signals();
  Service service{options};
  fmt::print(stderr, "Loading the model...\n");
  if (!service.await_ready(asked_to_stop)) return client::interrupted_status;
  // The client takes SIGINT for itself, and cancels. Any other reason to stop should do the same.
  const std::jthread relay{[&service](const std::stop_token& done) {
    for (; !done.stop_requested(); std::this_thread::sleep_for(tend_interval)) {
      if (asked_to_stop() || !service.tend()) return static_cast<void>(std::raise(SIGINT));
    }
  }};
  const int status = run_client({service.url(), options.admin_key});
  service.drain();
  return status;
}

void prepare_private_server(const ServiceOptions& options) {
  if (const auto notice = toy_notice(served_profiles(options).front())) fmt::print(stderr, "{}\n", *notice);
  logging::start("warning");
}

int generate(Invocation& call) {
  if (!call.endpoint.url.empty()) return client::generate(call.endpoint, call.generate);

  ServiceOptions& options = call.service;
  client::check_files(call.generate);
  if (!call.generate.references.empty() && call.generate.profile.empty())
    options.profiles = {profile_for_references(options)};
  locate_engine(options);
  prepare_private_server(options);
  const ScratchFolder throwaway{options.data_dir.empty()
                                    ? fs::temp_directory_path() / fmt::format("backlot-{}", ::getuid())
                                    : fs::path{options.data_dir} / "scratch"};
  return with_private_server(options, throwaway.path(),
                             [&](const client::Endpoint& server) { return client::generate(server, call.generate); });
}

/// Unlike that of `generate`, its private server keeps its data, which holds the shots for the next run.
int render(Invocation& call) {
  client::Film film = client::read_film(call.render.file);
  if (!call.render.profile.empty()) film.request.emplace("model", call.render.profile);
  if (call.render.dry_run) {
    fmt::print("{}\n", film.request.dump(2));
    return 0;
  }
  if (call.render.output.empty()) throw usage_error("render needs -o FILE, the MP4 to write");
  if (const std::string& url = call.endpoint.url; !url.empty()) {
    client::Render work{std::move(film), call.render.output, ""};
    return work.is_up_to_date(url) ? 0 : work.run(call.endpoint, url);
  }

  ServiceOptions& options = call.service;
  locate_engine(options);
  const std::string maker = settings_digest(options);
  if (call.render.profile.empty()) options.profiles = profiles_for_film(options, film.request);
  client::Render work{std::move(film), call.render.output, maker};
  if (work.is_up_to_date("")) return 0;
  prepare_private_server(options);
  return with_private_server(options, work.folder() / "server",
                             [&](const client::Endpoint& server) { return work.run(server, ""); });
}

int adopt_store(ServiceOptions options) {
  if (options.data_dir.empty()) options.data_dir = default_data_folder();
  options.workers = false;
  options.allow_lossy_redis = true;  // That is for serve to judge.
  logging::start("error");
  Stores stores{options};
  stores.pairing.adopt();
  fmt::print("{} now belongs to the Redis at {}. No object was removed.\n", options.store_url(),
             stores.jobs.url().where());
  return 0;
}

int back_up_or_restore(Invocation& call) {
  ServiceOptions& places = call.service;
  const bool needs_folder = !call.backup.check && (places.redis.empty() || places.store.empty());
  if (places.data_dir.empty() && needs_folder) places.data_dir = default_data_folder();
  return call.command == "backup" ? run_backup(places, call.backup) : run_restore(places, call.backup);
}

int check_clip(const client::QualifyOptions& options) {
  if (options.file.empty() && options.endpoint.url.empty()) throw usage_error("qualify needs --url URL, or a FILE");
  return client::qualify(options);
}

int examine(Invocation& call) {
  ServiceOptions& options = call.service;
  options.workers = !call.no_workers;
  if (options.data_dir.empty()) options.data_dir = default_data_folder();
  locate_engine(options);
  return doctor::examine(options, call.doctor);
}

/// The engine needs libtorch, which this program never links, and the queue's peer is Python, so others run those.
int bench(std::vector<std::string> words) {
  const std::string subject = words.empty() ? "--help" : words.front();
  if (subject == "encoder") return bench_encoder({words.begin() + 1, words.end()});
  std::string program;
  if (subject == "engine") {
    program = program_folder() / "backlot-rank";
    words.front() = "bench";
  } else if (subject == "queue") {
    program = program_folder().parent_path() / "share/backlot/ops/bench-queue";
    words.erase(words.begin());
    ::setenv("BACKLOT_BUILD", program_folder().parent_path().c_str(), 1);
  } else if (subject == "--help" || subject == "-h") {
    fmt::print(
        "Usage: backlot bench engine|queue|encoder [FLAGS], each of which has its own --help\n\n"
        "Examples:\n  backlot bench engine\n  backlot bench queue\n  backlot bench encoder clip.mp4\n");
    return 0;
  } else {
    throw usage_error("say what to measure: backlot bench engine|queue|encoder [--help]");
  }
  std::vector<char*> argv{program.data()};
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execv(program.c_str(), argv.data());
  throw_errno(Blame::group, errc::spawn_failed, "starting " + program);
}

}  // namespace

int run_command(Invocation call) {
  if (call.command == "generate") return generate(call);
  if (call.command == "render") return render(call);
  if (call.command == "batch") return client::batch(call.batch);
  if (call.command == "videos") return client::videos(call.videos);
  if (call.command == "qualify") return check_clip(call.qualify);
  if (call.command == "doctor") return examine(call);
  if (call.command == "ready") return doctor::host_is_ready(call.service.redis);
  if (call.command == "adopt-store") return adopt_store(call.service);
  if (call.command == "backup" || call.command == "restore") return back_up_or_restore(call);
  if (call.command == "admin") return client::admin(call.admin);
  if (call.command == "bench") return bench(call.bench);
  call.service.api = call.command == "serve";
  call.service.workers = !call.no_workers;
  return serve(call.service);
}

}  // namespace backlot
