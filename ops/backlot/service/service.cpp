#include "ops/backlot/service/service.hpp"

#include <fstream>
#include <sstream>
#include <thread>

#include "actors/control/custodian_actor.hpp"
#include "actors/control/janitor_actor.hpp"
#include "actors/control/scheduler_actor.hpp"
#include "actors/runtime/log.hpp"
#include "actors/runtime/pool.hpp"
#include "actors/runtime/status_reporter.hpp"
#include "actors/worker/group_actor.hpp"
#include "actors/workflow/feeder_actor.hpp"
#include "actors/workflow/finisher_actor.hpp"
#include "api/dispatch.hpp"
#include "api/videos/followers.hpp"
#include "api/webhooks/standard.hpp"
#include "api/webhooks/webhook_actor.hpp"
#include "ops/backlot/service/data_folder.hpp"
#include "ops/backlot/service/descriptors.hpp"
#include "ops/backlot/service/host.hpp"
#include "ops/backlot/service/profiles.hpp"
#include "ops/backlot/service/stores.hpp"
#include "scheduler/base/cores.hpp"
#include "scheduler/base/crypto.hpp"
#include "storage/backup/deployment.hpp"
#include "workers/media/video/versions.hpp"
#include "workers/text/token_counter.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// For a profile that has failed to load once.
constexpr int leases_of_rest = 5;

std::chrono::milliseconds milliseconds(double seconds) {
  return std::chrono::milliseconds{std::llround(seconds * 1000)};
}

std::vector<std::string> split_secrets(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::vector<std::string> secrets;
  std::istringstream words{text};
  for (std::string secret; words >> secret; secrets.push_back(secret)) check_webhook_secret(secret);
  return secrets;
}

/// Puts the tokenizer where API nodes, which have no model, can count a prompt's tokens with it. Returns its prefix.
std::string share_tokenizer(ObjectStore& objects, const ModelFamily& family, const fs::path& folder) {
  std::map<std::string, std::string> files;
  for (const std::string& name : tokenizer_files(family.tokenizer)) files[name];
  Sha256 hash;
  for (auto& [name, content] : files) {
    std::ostringstream text;
    if (folder.empty() || !(text << std::ifstream{folder / name}.rdbuf()))
      return {};  // The ranks will say what is wrong.
    hash.add(content = text.str());
  }
  std::string prefix = "tokenizers/" + hash.hex().substr(0, 16) + "/";
  for (const auto& [name, content] : files) {
    if (objects.find(prefix + name) != content) objects.put(prefix + name, content);  // The store may be full.
  }
  return prefix;
}

}  // namespace

/// In the order of starting. They stop in reverse, so actors end before what they use.
struct Service::Parts {
  ServiceOptions options;
  std::vector<ModelProfile> profiles;
  std::string host;
  std::string name;
  std::time_t started_at = std::time(nullptr);
  std::optional<http::Server> server;
  std::optional<Stores> stores;
  std::optional<JobStore> heartbeats;
  std::optional<ScratchFolder> scratch;
  std::unique_ptr<ApiContext> api;
  Supervisor supervisor;

  ~Parts() {
    if (server) server->stop({});
  }

  ProcessIdentity process() const { return {name, options.api ? "serve" : "worker", host, ::getpid(), started_at}; }

  JobStore& jobs() { return stores->jobs; }
  ObjectStore& objects() { return *stores->objects; }

  /// A process that exited would only be started again by whatever supervises it.
  auto when_there_is_room(const auto& step) const {
    for (Outage outage{"waiting for room on a disk"};; std::this_thread::sleep_for(500ms)) {
      try {
        return step();
      } catch (const Failure& failure) {
        if (options.throwaway || failure.error().code != errc::disk_full) throw;
        outage.note(failure.error());
      }
    }
  }

  void open_stores() {
    stores.emplace(options);
    backup::refuse_half_restored(jobs().scripts());
    try {
      stores->pairing.establish();
    } catch (const Failure& failure) {
      // An API node can answer polls meanwhile, and its custodian will try again. A worker's videos could go astray.
      if (options.workers || failure.error().blame != Blame::dependency) throw;
    }
    if (options.workers) scratch.emplace(fs::absolute(options.data_dir) / "scratch");
  }

  /// Whoever restarts the only server with other weights means it, unless they named none and jobs still wait.
  void let_weights_change() {
    if (!stores->private_redis) return;
    const Overview overview = jobs().overview();
    if (!runs_unnamed_model(options) || overview.waiting + overview.running + overview.held == 0)
      jobs().forget_weights();
  }

  void start_workers(const std::vector<MachineInfo>& machines, const GroupPlan& plan) {
    let_weights_change();
    const auto pool = [&](const char* role, int threads, std::chrono::seconds patience) {
      return supervisor.adopt({role, spawn_pool(supervisor.system(), role, threads, patience)});
    };
    const Worker worker{.store = &jobs(),
                        .heartbeats = &heartbeats.emplace(jobs().url(), jobs().scripts().options()),
                        .objects = &objects(),
                        .heartbeat_pool = pool("heartbeats", 1 + 2 * plan.groups, 2s),
                        .store_pool = pool("store", 1 + plan.groups, 2s),
                        .object_pool = pool("objects", 2 * plan.groups, 60s),
                        .settings = {.lease = jobs().lease(),
                                     .scratch = scratch->path(),
                                     .loras = {scratch->path() / "loras", options.lora_dir},
                                     .encoder = options.encoder,
                                     .resume_point_seconds = options.resume_point_seconds,
                                     .stall_limit = milliseconds(options.stall_seconds)}};
    std::vector<ProfileLaunch> launches;
    for (std::size_t index = 0; index < profiles.size(); ++index) {
      RankGroupOptions ranks{.program = options.rank_program,
                             .engine = engine_for(options, profiles[index]),
                             .size = plan.size,
                             .silence_limit = std::max<std::chrono::milliseconds>(jobs().lease(), 2s)};
      ranks.engine.lora_folder = worker.settings.loras.folder;
      ranks.engine.cpu_threads = std::max(1, Cores::here().usable() / (plan.groups * plan.size));
      const std::string weights = options.engine.synthetic_weights ? "synthetic weights" : ranks.engine.model;
      logging::info("serving {} from {} on {} group(s) of {} ({})", profiles[index].name,
                    runs_null_backend(options, profiles[index]) ? "the null backend" : weights, plan.groups, plan.size,
                    machines[index].gpus.empty() ? "CPU" : machines[index].gpus.front().name);
      const std::string tokenizer = when_there_is_room(
          [&] { return share_tokenizer(objects(), profiles[index].family(), machines[index].tokenizer_folder); });
      launches.push_back({profiles[index].name, tokenizer, ranks, profiles[index].family().features(),
                          machines[index].input_sizes, profiles[index].takes_references()});
    }
    GroupReport identity{
        .host = host,
        .setup = {{"version", options.version}, {"revision", options.source_revision}, {"ffmpeg", ffmpeg_version()}}};
    // For `backlot ready`, which must tell apart the pods that go by their node's name.
    if (host != host_name()) identity.setup["hostname"] = host_name();
    for (int index = 0; index < plan.groups; ++index) {
      identity.id = fmt::format("{}-g{}", name, index);
      for (ProfileLaunch& launch : launches) launch.ranks.first_gpu = index * plan.size;
      start_group(supervisor, worker, identity, {launches, index % launches.size(), leases_of_rest * jobs().lease()});
    }
  }

  void prepare_api(const std::vector<std::string>& webhook_secrets) {
    const ApiSettings settings{
        .profiles = profiles,
        .access = {.api_key = options.api_key,
                   .admin_key = options.admin_key,
                   .no_auth = options.no_auth,
                   .public_url = options.public_url.substr(0, options.public_url.find_last_not_of('/') + 1),
                   .cors_origins = options.cors_origins},
        .webhook_secrets = webhook_secrets,
        .file_urls = options.file_urls,
        .urls = {.allow_private = options.allow_private_urls},
        .limits = {.max_jobs = options.max_queued,
                   .retention = options.retention_hours ? Retention{milliseconds(*options.retention_hours * 3600)}
                                                        : Retention{}},
        .max_rows = options.max_rows,
        .lora_dir = options.lora_dir,
        .live = {.limit = milliseconds(options.session_seconds),
                 .reconnect = milliseconds(options.reconnect_seconds),
                 .segment_cap = options.session_segments,
                 .max_sessions = options.max_sessions,
                 .rewriter = {options.rewrite_url, options.rewrite_model, options.rewrite_key,
                              milliseconds(options.enhance_seconds)}},
        .process = process()};
    api = std::make_unique<ApiContext>(settings, jobs(), objects());
    api->gate.refresh();
    if (std::ranges::count(options.cors_origins, "*") > 0 && (options.no_auth || !api->gate.has_had_a_key())) {
      throw Failure{Blame::request, errc::invalid_option,
                    "--cors-origin '*' would let any web page use a server that needs no key; name the origins, or "
                    "set --api-key and leave out --no-auth"};
    }
    if (options.no_auth || api->gate.has_had_a_key() || (server->on_loopback() && options.public_url.empty())) return;
    throw Failure{
        Blame::request, errc::invalid_option,
        fmt::format("{} can be reached from other machines; set --api-key, or pass --no-auth to let anyone in",
                    options.public_url.empty() ? options.host : "a server with --public-url")};
  }

  void start_serving() {
    start_scheduler(supervisor, jobs(), name,
                    {.lease_ms = jobs().lease().count(), .ageing_ms = milliseconds(options.ageing_seconds).count()});
    start_custodian(supervisor, stores->pairing, api->custody, jobs().lease());
    start_janitor(supervisor, jobs(), objects(), api->settings.limits.retention, api->custody);
    start_feeder(supervisor, jobs(), api->settings.limits, api->fleet.queue_estimate());
    start_finishers(supervisor, jobs(), objects(), options.encoder, host);
    start_webhooks(supervisor, *api);
    server->start(start_api(supervisor, *api), name_holders(*api), count_replies(*api), open_to_pages(*api));
  }
};

Service::Service(const ServiceOptions& options) : parts_{std::make_unique<Parts>()} {
  parts_->options = options;
  parts_->host = options.host_name.empty() ? host_name() : options.host_name;
  parts_->name = parts_->host + "-" + random_hex(6);
  parts_->profiles = served_profiles(options);
  const std::vector<std::string> webhook_secrets = split_secrets(options.webhook_secret);
  const http::ServerLimits limits = limits_within_descriptors(options);
  if (options.api) parts_->server.emplace(options.host, options.port, limits);

  // Mistakes in the flags are found before anything is started.
  std::vector<MachineInfo> machines;
  GroupPlan plan;
  if (options.workers) {
    check_encoder(options.encoder);
    if (options.encoder.crf == 0) {
      logging::warning(
          "--crf 0 makes lossless files in the profile High 4:4:4, which many players lack; 1 plays anywhere");
    }
    for (ModelProfile& profile : parts_->profiles) {
      const MachineInfo& machine =
          machines.emplace_back(machine_info(options.rank_program, engine_for(options, profile)));
      for (const std::string& warning : machine.warnings) logging::warning("{}: {}", profile.name, warning);
      if (machine.defaults) adopt_checkpoint(profile, *machine.defaults);
      profile.input_sizes = machine.input_sizes;
    }
    plan = plan_shared_groups(options, parts_->profiles, machines);
  }

  parts_->when_there_is_room([this] { parts_->open_stores(); });
  if (options.api) parts_->prepare_api(webhook_secrets);
  if (options.workers) parts_->start_workers(machines, plan);
  if (options.api) parts_->start_serving();
  start_reporter(parts_->supervisor, parts_->jobs(), parts_->process());
  parts_->supervisor.relay_hints(parts_->jobs().scripts().primary());
  if (!options.api) return;
  logging::info("listening on {}", url());
  logging::info("open {}/ for the studio, the console and a first request",
                options.public_url.empty() ? url() : parts_->api->settings.access.public_url);
}

Service::~Service() = default;

std::string Service::url() const {
  const std::string& host = parts_->options.host;
  return fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]",
                     parts_->server->port());
}

Supervisor& Service::supervisor() { return parts_->supervisor; }

bool Service::tend() {
  try {
    if (std::optional<PrivateRedis>& redis = parts_->stores->private_redis) {
      redis->tend();
      if (parts_->api) parts_->api->data_disk_full = redis->disk_is_full();
    }
    const std::optional<std::string> casualty = parts_->supervisor.casualty();
    if (casualty) logging::error("the {} actor has died; exiting, to be started afresh", *casualty);
    return !casualty;
  } catch (const Failure& failure) {
    logging::error("{}", failure.error().message);
    return false;
  }
}

bool Service::await_ready(bool (*give_up)()) {
  for (; !give_up(); std::this_thread::sleep_for(20ms)) {
    const Overview overview = parts_->jobs().overview();
    for (const Group& group : overview.groups) {
      if (!group.report.id.starts_with(parts_->name)) continue;
      if (group.serving(overview.now)) return true;
      if (group.report.state == GroupState::failed) throw Failure{Blame::group, errc::load_failed, group.report.detail};
    }
  }
  return false;
}

void Service::drain() {
  if (parts_->api) parts_->api->draining = true;
  if (!parts_->supervisor.drain(milliseconds(parts_->options.drain_seconds))) {
    logging::warning("some work could not be handed back; its leases will expire");
  }
  if (!parts_->server) return;
  std::this_thread::sleep_for(50ms);  // For the news of jobs that have just ended to reach those who wait for them.
  dismiss_waiting_requests(parts_->supervisor);
  parts_->server->stop(3s);
}

}  // namespace backlot
