#include "ops/backlot/cli/flags.hpp"

#include <algorithm>
#include <cstdlib>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include "ops/backlot/cli/config_file.hpp"
#include "ops/backlot/cli/installation.hpp"

namespace backlot {
namespace {

/// Shows a flag's default, and leaves its type and range to the error messages.
class PlainHelp : public CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_expected_max() == 0 || option->get_positional()) return {};
    return " " + (option->get_default_str().empty() ? "VALUE" : option->get_default_str());
  }
};

std::string check_http_url(const std::string& url) {
  return url.starts_with("http://") || url.starts_with("https://") ? "" : "it must start with http:// or https://";
}

/// A list for clients too, which use the first, so that they can share a server's settings.
CLI::Option* add_profile_flag(CLI::App& command, ServiceOptions& options,
                              const std::string& help = "The profile to ask for (the server's default)") {
  return command.add_option("--profile", options.profiles, help)->allow_extra_args(false)->delimiter(',')->take_all();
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

void add_place_flags(CLI::App& command, ServiceOptions& options) {
  command.option_defaults()->group("Storage");
  command.add_option("--data-dir", options.data_dir,
                     "For the private Redis, videos and scratch files (~/.local/state/backlot)");
  command.add_option("--redis", options.redis,
                     "redis://[[user]:password@]host[:port][/db], rediss://... or unix:///path (a private one)");
  command.add_option(
      "--store", options.store,
      "Where videos go: file:///folder, or s3://bucket/prefix with the AWS_* variables (objects/ in the data folder)");
}

void add_store_flags(CLI::App& command, ServiceOptions& options) {
  add_place_flags(command, options);
  command.add_flag("--allow-lossy-redis", options.allow_lossy_redis,
                   "Accept a --redis that does not sync each write, and so can lose jobs in a crash");
  command.option_defaults()->group("Service");
  add_profile_flag(command, options, profile_help())->default_str(builtin_profiles().front().name);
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
  command.add_option("--crf", options.encoder.crf, "x264's quality: lower is better and larger")
      ->capture_default_str()
      ->check(CLI::Range(0, 51));
  command.add_option("--preset", options.encoder.preset, "x264's preset")->capture_default_str();
}

void add_api_flags(CLI::App& command, ServiceOptions& options, bool& no_workers) {
  command.option_defaults()->group("API");
  command.add_option("--host", options.host, "Any but loopback needs a key, or --no-auth")->capture_default_str();
  command.add_option("--port", options.port, "0 picks a free one")->capture_default_str()->check(CLI::Range(0, 65535));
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
  CLI::Option* url =
      command
          .add_option("--rewrite-url", options.rewrite_url,
                      "An OpenAI-compatible API that writes sessions' prompts, such as http://llm:8000/v1 (none)")
          ->check(check_http_url);
  url->needs(
      command.add_option("--rewrite-model", options.rewrite_model, "The model to ask at --rewrite-url")->needs(url));
  command.add_option("--rewrite-key", options.rewrite_key, "The API key for --rewrite-url");
}

void add_client_flags(CLI::App& command, client::Endpoint& endpoint, const std::string& url_help) {
  command.add_option("--url", endpoint.url, url_help);
  command.add_option("--api-key", endpoint.api_key, "The server's key, if it has one");
}

void add_admin_flags(CLI::App& command, client::AdminOptions& options) {
  command.add_option("subject", options.subject, "queue, jobs, batches, groups, actors, webhooks, keys or audit")
      ->required()
      ->check(CLI::IsMember({"queue", "jobs", "batches", "groups", "actors", "webhooks", "keys", "audit"}));
  command.add_option(
      "action", options.action,
      "list, which is the default, or one of:\n"
      "queue: pause, resume, trend\n"
      "jobs: show, cancel, retry, priority; with no id, cancel and retry take the lists' filters\n"
      "batches: cancel\n"
      "groups: show, drain, resume, restart, unquarantine, roll-out (serve its profile with its weights)\n"
      "webhooks: show, replay, secret\n"
      "keys: create, revoke, rotate (its webhook secret, not the key)");
  command.add_option("id", options.id, "Of the job, batch, group or key, or of the webhook or its job");
  command.add_option("value", options.value, "For jobs priority: low, normal or high");
  command.add_option("--url", options.endpoint.url, "The server")->capture_default_str();
  command.add_option("--admin-key", options.endpoint.api_key, "Needed once any key exists");
  command.add_flag("--json", options.json, "Answer as JSON");
  command.add_flag("--yes", options.yes, "Cancel or retry the jobs that the filters find, without asking");
  command.add_option("--tenant", options.tenant, "Whose jobs or webhooks to list; whose a new key is (default)");

  command.option_defaults()->group("For lists");
  command.add_option("--state", options.state,
                     "Jobs that are waiting, running, paused, shooting, finishing, succeeded, failed or cancelled; "
                     "webhooks that are pending, delivered or failed");
  command.add_option("--priority", options.priority, "Jobs of low, normal or high priority");
  command.add_option("--with-profile", options.profile, "Jobs of this profile");
  command.add_option("--range", options.range, "For queue trend: 15m, 2h or 24h (15m)");
  command.add_option("--search", options.search, "Jobs with this text in their id, prompt, metadata or error");
  command.add_option("--limit", options.limit, "Up to 100")->capture_default_str()->check(CLI::Range(0, 100));
  command.add_option("--after", options.after, "An earlier list's `next`");

  command.option_defaults()->group("For keys create");
  client::KeyOptions& key = options.key;
  command.add_option("--name", key.name, "A note for operators");
  command.add_flag("--admin", key.admin, "It also opens /admin");
  command.add_option("--weight", key.weight, "The tenant's share of GPU-seconds")->capture_default_str();
  command.add_option("--max-priority", key.max_priority, "low, normal or high")->capture_default_str();
  command.add_option("--max-queued", key.max_queued, "Waiting jobs (no limit)");
  command.add_option("--max-running", key.max_running, "Jobs on GPUs (no limit)");
  command.add_option("--requests-per-minute", key.requests_per_minute, "On each API node (no limit)");
  command.add_option("--max-asset-bytes", key.max_asset_bytes, "Of the assets that it uploads; 0 is no limit (10 GiB)");
  command.add_option("--webhook-url", key.webhook_url, "Where to announce the end of each job");
  command.add_flag("--block-on-json", key.block_on_json, "JSON requests wait for their video, as Dynamo's do");
}

void add_commands(CLI::App& app, Invocation& call, std::string& config) {
  constexpr const char* dry_run_help = "Print what the file asks for as JSON, and send nothing";
  const auto add = [&](const char* name, const char* help, const char* examples) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help)->footer(std::string{"Examples:\n"} + examples);
    command.add_option("--config", config, "A TOML file of flags, such as: lease-seconds = 10");
    return command;
  };

  CLI::App& generate =
      add("generate", "Make one clip",
          "  backlot generate \"a red ball bounces\" -o clip.mp4\n"
          "  backlot generate \"a red ball bounces\" -o fast.mp4 --profile fast-h3\n"
          "  backlot generate \"waves break\" -o waves.mp4 --profile ltx-2 --set fps=30 --set refine_steps=3\n"
          "  backlot generate \"<Picture 1> waves\" -o wave.mp4 --reference anna.jpg\n"
          "  backlot generate \"rain on a tin roof\" -o rain.mp4 --url http://gpu-host:8000 --seconds 8");
  generate.add_option("prompt", call.generate.prompt, "What the clip shows, and how it sounds")->required();
  generate.add_option("-o,--output", call.generate.output, "The MP4 to write")->required();
  generate.add_option("--size", call.generate.size, "WIDTHxHEIGHT (the profile's own; 448x256 with no --model)");
  generate.add_option("--seconds", call.generate.seconds, "How long the clip lasts (the profile's own)");
  generate.add_option("--steps", call.generate.steps,
                      "Denoising steps, of the first stage if there are two (the profile's own)");
  generate.add_flag("--step-skipping", call.generate.step_skipping, "Run only 24 of MiniMax-H3's 50 steps in full");
  generate.add_option("--sampler", call.generate.sampler, "euler, or res_multistep for about 20 steps of MiniMax-H3");
  generate.add_option("--seed", call.generate.seed, "The same seed gives the same clip (random)");
  generate.add_option("--first-frame", call.generate.first_frame,
                      "The picture to start from: a file, a URL or asset://NAME");
  generate.add_option("--last-frame", call.generate.last_frame, "The picture to end on");
  generate
      .add_option("--reference", call.generate.references,
                  "A picture, video or sound to follow. Repeat it, in the order of the prompt's labels")
      ->allow_extra_args(false);
  generate.add_option("--reference-resize-mode", call.generate.reference_resize_mode,
                      "diffusers, or max or match for smaller images and quicker steps (diffusers)");
  generate
      .add_option("--lora", call.generate.loras,
                  "NAME or NAME=SCALE, of a LoRA in --lora-dir. Repeat it for up to four")
      ->allow_extra_args(false);
  generate
      .add_option("--set", call.generate.fields,
                  "NAME=VALUE, for any other field of a request, such as fps or negative_prompt. Repeat it for more")
      ->allow_extra_args(false)
      ->take_all();
  add_client_flags(generate, call.endpoint, "A running server (a private one is started)");
  generate.add_option("--data-dir", call.service.data_dir, "Where its private server may keep files meanwhile");
  add_profile_flag(generate, call.service);
  add_worker_flags(generate, call.service);

  CLI::App& render = add("render", "Make a film of several shots from a TOML file, and after an edit only what changed",
                         "  backlot render film.toml -o film.mp4\n"
                         "  backlot render film.toml -o film.mp4 --url http://gpu-host:8000");
  render.add_option("file", call.render.file, "The film: a request's fields, [[shots]] and [[soundtrack]]")->required();
  render.add_option("-o,--output", call.render.output, "The MP4 to write");
  render.add_flag("--dry-run", call.render.dry_run, dry_run_help);
  add_client_flags(render, call.endpoint, "A running server (a private one is started)");
  add_profile_flag(render, call.service);
  add_worker_flags(render, call.service);

  CLI::App& batch = add("batch", "Make a clip of each row of a spreadsheet, and when run again only what is missing",
                        "  backlot batch run shots.csv --output clips --url http://gpu-host:8000\n"
                        "  backlot batch run shots.jsonl --dry-run\n"
                        "  backlot batch cancel --output clips");
  batch.add_option("action", call.batch.action, "run, or cancel what earlier runs left on the server")
      ->required()
      ->check(CLI::IsMember({"run", "cancel"}));
  batch.add_option("file", call.batch.file, "CSV with a column 'prompt', or JSON Lines");
  batch.add_option("-o,--output", call.batch.output, "The folder for the clips and results.csv");
  batch.add_flag("--dry-run", call.batch.dry_run, dry_run_help);
  add_client_flags(batch, call.batch.endpoint, "The server");
  batch.get_option("--url")->capture_default_str();

  CLI::App& serve = add("serve", "Run the API, the scheduler and workers",
                        "  backlot serve --model MiniMaxAI/MiniMax-H3\n"
                        "  backlot serve --model MiniMaxAI/MiniMax-H3 --profile h3,fast-h3,ltx-2\n"
                        "  backlot serve --no-workers --redis redis://queue --store file:///shared/videos");
  add_api_flags(serve, call.service, call.no_workers);
  add_session_flags(serve, call.service);
  add_store_flags(serve, call.service);
  add_worker_flags(serve, call.service);

  CLI::App& worker = add("worker", "Run workers only",
                         "  backlot worker --redis redis://queue --store file:///shared/videos --model /models/h3");
  add_store_flags(worker, call.service);
  add_worker_flags(worker, call.service);

  CLI::App& qualify = add("qualify", "Check a server's samples, or a file",
                          "  backlot qualify --url http://127.0.0.1:8000\n"
                          "  backlot qualify --url http://gpu-host:8000 --expect-gpus 4xB200 --record record.json\n"
                          "  backlot qualify clip.mp4");
  qualify.add_option("file", call.qualify.file, "An MP4 to check, instead of requesting one");
  add_client_flags(qualify, call.qualify.endpoint, "The server to request the samples from");
  add_profile_flag(qualify, call.service);
  qualify.add_option("--steps", call.qualify.steps,
                     "Denoising steps, of the first stage if there are two (the profile's own)");
  qualify
      .add_option("--samples", call.qualify.samples, "auto leaves out the full-size one for a toy or random weights")
      ->check(CLI::IsMember({"auto", "small", "both"}))
      ->capture_default_str();
  qualify.add_option("-o,--output", call.qualify.output,
                     "Keep the small sample here, and the other as NAME.full-size.mp4");
  qualify.add_flag("--json", call.qualify.json, "Report as JSON");
  qualify.add_option("--record", call.qualify.record, "Also write the JSON report, with what it ran on, here");
  qualify.add_option("--expect-gpus", call.qualify.expect_gpus, "Fail unless the group has just these, such as 4xB200");
  qualify.add_option("--admin-key", call.qualify.admin_key, "To learn what it ran on, once any key exists");

  CLI::App& doctor = add("doctor", "Find what would keep serve or worker from working, and the remedy",
                         "  backlot doctor --model MiniMaxAI/MiniMax-H3 --device cuda\n"
                         "  backlot doctor --config backlot.toml --profile fast-h3 --load\n"
                         "  backlot doctor --no-workers --redis redis://queue --store s3://videos/backlot");
  doctor.add_flag("--json", call.doctor.json, "Report as JSON");
  doctor.add_flag("--load", call.doctor.load, "Also load each profile and warm it up, which needs free GPUs");
  doctor.add_flag("--no-workers", call.no_workers, "Check only what an API node needs");
  add_store_flags(doctor, call.service);
  add_worker_flags(doctor, call.service);

  add_place_flags(add("adopt-store", "Give an object store to a Redis, when what either belonged with is gone for good",
                      "  backlot adopt-store --data-dir restored\n"
                      "  backlot adopt-store --redis redis://queue --store s3://videos/backlot"),
                  call.service);

  add("ready", "Exit with 0 if a worker on this host is ready, for probes", "  backlot ready --redis redis://queue")
      .add_option("--redis", call.service.redis, "The worker's Redis")
      ->required();

  add_admin_flags(add("admin", "The console in a terminal: look at a running server, and act on it",
                      "  backlot admin queue\n  backlot admin jobs --state failed --search \"red ball\"\n"
                      "  backlot admin jobs priority video_0123 high\n  backlot admin groups drain gpu1-3fa9c2-g0\n"
                      "  backlot admin jobs retry --state failed --tenant acme\n"
                      "  backlot admin keys create --tenant acme --max-running 2\n"
                      "  backlot admin webhooks replay video_0123"),
                  call.admin);

  app.add_subcommand("bench", "Measure speed: `bench engine`, `bench queue`, `bench encoder`")
      ->prefix_command()
      ->set_help_flag();
}

/// The long names of a command's flags, without their dashes.
std::vector<std::string> flag_names(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::Option* option : command.get_options()) {
    if (!option->get_lnames().empty() && option != command.get_help_ptr())
      names.push_back(option->get_lnames().front());
  }
  for (const CLI::App* part : command.get_subcommands({}))
    std::ranges::copy(flag_names(*part), std::back_inserter(names));
  // For `admin` this is a key's limit, which must not be taken from the server's setting of the same name.
  if (command.get_name() == "admin") std::erase(names, "max-queued");
  std::erase(names, "yes");  // Consent is given each time.
  return names;
}

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The value of a flag among the words of a command line: empty if it has none, and nothing if it is not there.
std::optional<std::string> given(const std::vector<std::string>& words, const std::string& name) {
  std::optional<std::string> value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--" + name) value = i + 1 < words.size() ? words[i + 1] : "";
    if (words[i].starts_with("--" + name + "=")) value = words[i].substr(name.size() + 3);
  }
  return value;
}

/// Adds the command's flags that only the environment or the file has, and the file's profiles. Returns the source of
/// each flag.
std::map<std::string, std::string> add_settings(const CLI::App& app, const CLI::App& command,
                                                std::vector<std::string>& words, std::vector<ModelProfile>& profiles) {
  std::map<std::string, std::string> sources;
  const auto add = [&](const std::string& name, const std::string& value, const std::string& source) {
    if (value.empty() || given(words, name) || !has(flag_names(command), name)) return;
    words.insert(words.begin() + 1, "--" + name + "=" + value);
    sources[name] = source;
  };

  for (const std::string& name : flag_names(command)) {
    std::string variable = "BACKLOT_" + name;
    for (char& letter : variable) letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    const char* value = std::getenv(variable.c_str());
    // Kubernetes sets BACKLOT_PORT=tcp://... in every pod if there is a Service called backlot.
    if (value && !(name == "port" && std::string_view{value}.starts_with("tcp://"))) add(name, value, variable);
  }

  const std::string path = given(words, "config").value_or("");
  if (path.empty()) return sources;
  const ConfigFile file = read_config_file(path);
  profiles = file.profiles;
  for (const auto& [name, value] : file.settings) {
    // One file can serve several commands, so a key need only be a flag of one of them.
    if (!has(flag_names(app), name)) throw CLI::ConfigError{fmt::format("{}: there is no flag --{}", path, name)};
    add(name, value, path);
  }
  return sources;
}

}  // namespace

Invocation read_flags(std::vector<std::string> words) {
  const std::string version = fmt::format("{} ({})", BACKLOT_VERSION, source_revision());
  CLI::App app{"backlot turns GPUs into a video service.", "backlot"};
  app.set_version_flag("--version", "backlot " + version);
  app.footer(
      "Every flag can also be BACKLOT_<FLAG> in the environment, or a key in --config FILE.\n\nExamples:\n"
      "  backlot generate \"a red ball bounces\" -o clip.mp4\n  backlot serve --help");
  app.require_subcommand(1);
  app.option_defaults()->take_last();
  app.formatter(std::make_shared<PlainHelp>());
  app.get_formatter()->column_width(30);
  Invocation call;
  call.service.source_revision = call.qualify.source_revision = source_revision();
  call.service.version = version;
  std::string config;
  add_commands(app, call, config);

  std::map<std::string, std::string> sources;
  try {
    if (words.empty()) throw CLI::CallForHelp{};
    const auto named =
        app.get_subcommands([&](const CLI::App* command) { return command->get_name() == words.front(); });
    if (named.empty() && !words.front().starts_with('-')) throw CLI::ExtrasError{std::vector{words.front()}};
    if (!named.empty()) sources = add_settings(app, *named.front(), words, call.service.defined_profiles);
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& problem) {
    call.exit_status = app.exit(problem) == 0 ? 0 : 2;
    for (const auto& [name, source] : sources) {
      if (std::string_view{problem.what()}.find("--" + name) == std::string_view::npos) continue;
      fmt::print(stderr, "--{} was set by {}.\n", name, source);
    }
    return call;
  }
  call.command = app.get_subcommands().front()->get_name();
  if (const CLI::Option* profile = app.get_subcommands().front()->get_option_no_throw("--profile");
      profile && *profile && !call.service.profiles.empty()) {
    call.generate.profile = call.render.profile = call.qualify.profile = call.service.profiles.front();
  }
  call.bench = app.get_subcommand("bench")->remaining();
  return call;
}

}  // namespace backlot
