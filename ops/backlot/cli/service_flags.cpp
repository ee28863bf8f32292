#include "ops/backlot/cli/service_flags.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "api/access/cors.hpp"
#include "api/admin/host_routes.hpp"

namespace backlot {
namespace {

std::string check_http_url(const std::string& url) {
  return url.starts_with("http://") || url.starts_with("https://") ? "" : "it must start with http:// or https://";
}

std::string check_host_name(const std::string& name) {
  return is_host_name(name) ? "" : "it must have up to 253 letters, digits and . _ -";
}

bool has_weights(const ModelFamily* family) { return !family->checkpoints.release.empty(); }

std::string profile_help() {
  std::vector<std::string> names;
  for (const ModelProfile& profile : builtin_profiles()) {
    if (has_weights(&profile.family())) names.push_back(profile.name);
  }
  return fmt::format("{} or one from --config; repeat it to serve several, the default first", fmt::join(names, ", "));
}

/// It names the models that have the parameter, unless all do.
std::string parameter_help(const Parameter& row) {
  std::vector<std::string> takers;
  for (const ModelFamily* family : model_families()) {
    if (family->parameter(row.name)) takers.push_back(family->names.back());
  }
  std::string help = row.expected() + "; " + row.help;
  if (std::ssize(takers) >= std::ranges::count_if(model_families(), has_weights)) return help;
  return fmt::format("{}; only for {}", help, fmt::join(takers, " and "));
}

/// One for each name that any family's table marks as a flag. It is a choice among all that those families have.
void add_parameter_flags(CLI::App& command, Parameters& chosen) {
  std::map<std::string, Parameter> rows;
  for (const ModelFamily* family : model_families()) {
    for (const Parameter& row : family->parameters) {
      if (!row.by_flag) continue;
      invariant(row.type == Parameter::Type::choice, "a parameter that has a flag is a choice");
      std::vector<std::string>& choices = rows.try_emplace(row.name, row).first->second.choices;
      std::ranges::copy_if(row.choices, std::back_inserter(choices),
                           [&](const auto& each) { return std::ranges::count(choices, each) == 0; });
    }
  }
  for (const auto& [name, row] : rows) {
    const auto set = [&chosen, name = name](const std::string& value) { chosen.set(name, value); };
    command.add_option_function<std::string>("--" + row.dashed_name(), set, parameter_help(row))
        ->default_str(std::get<std::string>(row.usual.value()))
        ->check(CLI::IsMember(row.choices));
  }
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const ModelFamily* family : model_families()) names.push_back(family->backend);
  return names;
}

}  // namespace

CLI::Option* add_profile_flag(CLI::App& command, ServiceOptions& options, const std::string& help) {
  return command.add_option("--profile", options.profiles, help)->allow_extra_args(false)->delimiter(',')->take_all();
}

void add_place_flags(CLI::App& command, ServiceOptions& options) {
  command.option_defaults()->group("Storage");
  command.add_option("--data-dir", options.data_dir,
                     "For the private Redis, videos and scratch files (~/.local/state/backlot)");
  command.add_option("--redis", options.redis,
                     "redis://[[user]:password@]host[:port][/db], redis+sentinel://host,host/name, either with "
                     "rediss, or unix:///path (a private one)");
  command.add_option(
      "--store", options.store,
      "Where videos go: file:///folder, or s3://bucket/prefix with the AWS_* variables (objects/ in the data folder)");
}

void add_store_flags(CLI::App& command, ServiceOptions& options) {
  add_place_flags(command, options);
  command.add_flag(
      "--allow-lossy-redis", options.allow_lossy_redis,
      "Accept a --redis that has no replica and does not sync each write, and so can lose jobs in a crash");
  command.option_defaults()->group("Service");
  add_profile_flag(command, options, profile_help())->default_str(builtin_profiles().front().name);
  command
      .add_option("--host-name", options.host_name, "What operators call this machine, and drain it by (its hostname)")
      ->check(check_host_name);
  command
      .add_option("--lease-seconds", options.lease_seconds,
                  "How long a silent worker keeps its job; the same on every process")
      ->capture_default_str()
      ->check(CLI::Range(0.2, 3600.0));
  command
      .add_option("--drain-seconds", options.drain_seconds,
                  "How long SIGTERM waits for work to be finished or handed back")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 86400.0));
  command.add_option("--log-level", options.log_level, "info, warning or error")
      ->capture_default_str()
      ->check(CLI::IsMember({"info", "warning", "error"}));
  command.add_option("--log-format", options.log_format, "text, or json: an object on each line")
      ->capture_default_str()
      ->check(CLI::IsMember({"text", "json"}));
}

void add_worker_flags(CLI::App& command, ServiceOptions& options) {
  command.option_defaults()->group("Workers");
  EngineOptions& engine = options.engine;
  command.add_option(
      "--model", engine.model,
      "A checkpoint's folder, or a hub id that ops/pull-model fetched; it is for one model family (a bundled toy)");
  command.add_option("--revision", engine.revision, "For a hub id: the commit, branch or tag (main)");
  command.add_option("--transformer", options.transformer,
                     "ComfyUI's file of MiniMax-H3's transformer, in place of the checkpoint's: bf16 or int8_convrot, "
                     "pruned or not");
  command.add_option(
      "--adapter", options.adapter,
      "A LoRA to apply at load: a file, or owner/name/path[@revision] in the Hugging Face cache (the profile's own)");
  command.add_option("--adapter-strength", options.adapter_strength, "What the adapter is multiplied by (1)")
      ->check(CLI::Range(-100.0, 100.0));
  command
      .add_option("--adapter-alpha", options.adapter_alpha,
                  "Overrides the adapter's own alpha, or gives one that it lacks")
      ->check(CLI::Range(0.001, 100'000.0));
  command
      .add_option("--lora-dir", options.lora_dir,
                  "A folder of LoRAs that requests may choose by name. Only API nodes need it")
      ->check(CLI::ExistingDirectory);
  command.add_option("--device", engine.device, "auto, cpu or cuda")
      ->capture_default_str()
      ->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  add_parameter_flags(command, engine.parameters);
  command.add_flag("--synthetic-weights", engine.synthetic_weights,
                   "The full-size model with random weights, for timing");
  command.add_option("--groups", options.groups, "How many groups (as many as the GPUs allow)")
      ->check(CLI::Range(1, 64));
  command.add_option("--group-size", options.group_size, "GPUs in a group: 1, 2, 4 or 8 (4, or the most that fit)");
  command.add_flag("--share-gpu", engine.share_gpu, "Put all ranks on one GPU, to test a group without having several");
  command
      .add_option("--backend", engine.backend,
                  "null does no work, for fault tests and queue benchmarks (the family's own)")
      ->check(CLI::IsMember(backend_names()));
  command.add_option("--checkpoint-seconds", options.resume_point_seconds, "How much denoising a crash may lose")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 86400.0));
  command.add_option("--stall-seconds", options.stall_seconds, "The longest that a step or a chunk of frames may take")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 86400.0));
  command
      .add_option("--crf", options.encoder.crf,
                  "x264's quality: lower is better and larger; 0 is lossless, which many players cannot play")
      ->capture_default_str()
      ->check(CLI::Range(0, 51));
  command.add_option("--preset", options.encoder.preset, "x264's preset")->capture_default_str();
}

void add_api_flags(CLI::App& command, ServiceOptions& options, bool& no_workers) {
  command.option_defaults()->group("API");
  command.add_option("--host", options.host, "Any but loopback needs a key, or --no-auth")->capture_default_str();
  command.add_option("--port", options.port, "0 picks a free one")->capture_default_str()->check(CLI::Range(0, 65535));
  command
      .add_option("--idle-seconds", options.idle_seconds,
                  "How long an unused connection stays open; make it longer than your load balancer's time")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 86400.0));
  command.add_option("--api-key", options.api_key, "Clients must send it as a bearer token");
  command.add_option("--admin-key", options.admin_key, "A key that also opens /admin");
  command.add_option("--webhook-secret", options.webhook_secret,
                     "whsec_BASE64, to sign webhooks; two, with a space between, to rotate");
  command.add_flag("--no-auth", options.no_auth,
                   "Let clients in without a key, from other machines too, but not to /admin");
  command.add_flag("--no-workers", no_workers, "Run only the API and the scheduler");
  command
      .add_option("--public-url", options.public_url,
                  "What links to videos start with; it needs a key, or --no-auth (the address that the client used)")
      ->check(check_http_url);
  command
      .add_option("--cors-origin", options.cors_origins,
                  "Let pages of this origin, such as https://app.example.com, call the API; repeat it for several")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->take_all()
      ->transform(CLI::Validator{normalise_origin, ""});
  command.add_flag("--file-urls", options.file_urls, "Link to videos as file:// paths, for clients on this machine");
  command.add_flag("--allow-private-urls", options.allow_private_urls,
                   "Let image and webhook URLs lead to private and loopback addresses");
  command
      .add_option("--max-rows", options.max_rows,
                  "Clips whose sequence is longer are refused (as many as a group fits)")
      ->check(CLI::Range(1, 100'000'000));
  command.add_option("--max-queued", options.max_queued, "Waiting jobs beyond this are refused with 429")
      ->capture_default_str()
      ->check(CLI::Range(1, 10'000'000));
  command
      .add_option("--retention-hours", options.retention_hours,
                  "How long every job and its video are kept after it ends (until they are deleted)")
      ->check(CLI::Range(0.0001, 1e6));
  command
      .add_option("--ageing-seconds", options.ageing_seconds,
                  "How long a priority can be passed over for the next one up")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 1e7));
}

void add_session_flags(CLI::App& command, ServiceOptions& options) {
  command.option_defaults()->group("Live sessions");
  command.add_option("--session-seconds", options.session_seconds, "How long a live session may last")
      ->capture_default_str()
      ->check(CLI::Range(1.0, 86400.0));
  command
      .add_option("--session-segments", options.session_segments,
                  "Segments in a stream, unless the client chooses; 0 is no limit")
      ->capture_default_str()
      ->check(CLI::Range(0, 1'000'000));
  command
      .add_option("--reconnect-seconds", options.reconnect_seconds,
                  "How long a session waits for a client that was cut off")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 3600.0));
  command.add_option("--max-sessions", options.max_sessions, "Live sessions on this server, with those that wait")
      ->capture_default_str()
      ->check(CLI::Range(0, 1000));
}

void add_language_model_flags(CLI::App& command, ServiceOptions& options) {
  command.option_defaults()->group("The language model");
  CLI::Option* url =
      command
          .add_option(
              "--rewrite-url", options.rewrite_url,
              "An OpenAI-compatible API that enhances prompts and writes sessions', such as http://llm:8000/v1 (none)")
          ->check(check_http_url);
  url->needs(
      command.add_option("--rewrite-model", options.rewrite_model, "The model to ask at --rewrite-url")->needs(url));
  command.add_option("--rewrite-key", options.rewrite_key, "The API key for --rewrite-url");
  command.add_option("--enhance-seconds", options.enhance_seconds, "How long it may take to enhance one prompt")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 3600.0));
}

}  // namespace backlot
