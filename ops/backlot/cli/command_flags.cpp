#include "ops/backlot/cli/command_flags.hpp"

#include "ops/backlot/cli/service_flags.hpp"
#include "ops/backlot/cli/videos_flags.hpp"

namespace backlot {
namespace {

void add_client_flags(CLI::App& command, client::Endpoint& endpoint, const std::string& url_help) {
  command.add_option("--url", endpoint.url, url_help);
  command.add_option("--api-key", endpoint.api_key, "The server's key, if it has one");
}

void add_retry_flag(CLI::App& command, int& seconds) {
  command.add_option("--retry-seconds", seconds, "How long to send a request again while the server is away or busy")
      ->check(CLI::Range(0, 86'400))
      ->capture_default_str();
}

void add_admin_flags(CLI::App& command, client::AdminOptions& options) {
  command
      .add_option("subject", options.subject,
                  "queue, jobs, batches, groups, hosts, actors, webhooks, keys, usage or audit")
      ->required()
      ->check(CLI::IsMember(
          {"queue", "jobs", "batches", "groups", "hosts", "actors", "webhooks", "keys", "usage", "audit"}));
  command.add_option(
      "action", options.action,
      "list, which is the default, or one of:\n"
      "queue: pause, resume, trend\n"
      "jobs: show, cancel, retry, priority; with no id, cancel and retry take the lists' filters\n"
      "batches: cancel\n"
      "groups: show, drain, resume, restart, unquarantine, roll-out (serve its profile with its weights)\n"
      "hosts: show, drain, resume\n"
      "webhooks: show, replay, secret\n"
      "keys: create, edit, revoke, rotate-key (a new key with the same id), rotate (only its webhook secret)");
  command.add_option("id", options.id, "Of the job, batch, group or key, or of the webhook or its job; a host's name");
  command.add_option("value", options.value, "For jobs priority: low, normal or high");
  command.add_option("--url", options.endpoint.url, "The server")->capture_default_str();
  command.add_option("--admin-key", options.endpoint.api_key, "Needed once any key exists");
  command.add_flag("--json", options.json, "Answer as JSON");
  command.add_flag("--yes", options.yes, "Cancel or retry the jobs that the filters find, without asking");
  command.add_option("--tenant", options.tenant, "Whose jobs, webhooks or usage to list; whose a new key is (default)");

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

  command.option_defaults()->group("For usage");
  command.add_option("--start", options.usage.start,
                     "A UTC day or month, such as 2027-01-15, or a Unix time (this month)");
  command.add_option("--end", options.usage.end, "The first day or month to leave out, or a Unix time (now)");
  command.add_option("--period", options.usage.period, "A row for each day, or each month (month)");
  command.add_option("--group-by", options.usage.group_by,
                     "Any of tenant, key, model and one metadata.KEY, with commas (tenant)");
  command.add_flag("--csv", options.usage.csv, "Answer as CSV");

  command.option_defaults()->group("For hosts drain");
  command.add_flag("--wait", options.wait, "Return once the host renders, encodes and uploads nothing");
  command.add_flag("--absent", options.absent, "Take a name that is not known now, as of a host that is switched off");

  command.option_defaults()->group("For keys create and edit");
  client::KeyOptions& key = options.key;
  command.add_option("--name", key.name, "A note for operators");
  command.add_option("--role", key.role, "client, admin, or read-only, which only looks at /admin (client)");
  command.add_flag_function(
      "--admin", [&key](std::int64_t count) { key.admin = count > 0; }, "The same as --role admin");
  command.add_option("--weight", key.weight, "The tenant's share of GPU-seconds (1)");
  command.add_option("--max-priority", key.max_priority, "low, normal or high (normal)");
  command.add_option("--max-queued", key.max_queued, "Waiting jobs (no limit)");
  command.add_option("--max-running", key.max_running, "Jobs on GPUs (no limit)");
  command.add_option("--requests-per-minute", key.requests_per_minute, "On each API node (no limit)");
  command.add_option("--max-asset-bytes", key.max_asset_bytes, "Of the assets that it uploads; 0 is no limit (10 GiB)");
  command.add_option("--monthly-gpu-seconds", key.monthly_gpu_seconds, "Its budget for each UTC month (no limit)");
  command.add_option("--webhook-url", key.webhook_url, "Where to announce the end of each job, or none");
  command.add_flag_function(
      "--block-on-json", [&key](std::int64_t count) { key.block_on_json = count > 0; },
      "JSON requests wait for their video, as Dynamo's do; =false ends that");

  command.option_defaults()->group("For keys rotate-key");
  command.add_option("--overlap-hours", key.overlap_hours, "How long the old key works too (0)");
}

}  // namespace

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
  generate.add_flag("--enhance-prompt", call.generate.enhance_prompt,
                    "Have the server's language model write the prompt out first");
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
  add_retry_flag(generate, call.generate.retry_seconds);
  generate.add_option("--data-dir", call.service.data_dir, "Where its private server may keep files meanwhile");
  add_profile_flag(generate, call.service);
  add_worker_flags(generate, call.service);
  add_language_model_flags(generate, call.service);

  CLI::App& render = add("render", "Make a film of several shots from a TOML file, and after an edit only what changed",
                         "  backlot render film.toml -o film.mp4\n"
                         "  backlot render film.toml -o film.mp4 --url http://gpu-host:8000");
  render.add_option("file", call.render.file, "The film: a request's fields, [[shots]] and [[soundtrack]]")->required();
  render.add_option("-o,--output", call.render.output, "The MP4 to write");
  render.add_flag("--dry-run", call.render.dry_run, dry_run_help);
  add_client_flags(render, call.endpoint, "A running server (a private one is started)");
  add_profile_flag(render, call.service);
  add_worker_flags(render, call.service);
  add_language_model_flags(render, call.service);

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

  CLI::App& videos = add("videos", "List, look at, download or cancel a tenant's videos",
                         "  backlot videos list --search \"red ball\" --status completed --url http://gpu-host:8000\n"
                         "  backlot videos list --metadata scene=12 --created-after 2026-12-01 --json\n"
                         "  backlot videos download video_0123 video_4567 -o clips/ --wait\n"
                         "  backlot videos cancel video_0123");
  add_client_flags(videos, call.videos.endpoint, "The server");
  videos.get_option("--url")->capture_default_str();
  add_retry_flag(videos, call.videos.retry_seconds);
  add_videos_flags(videos, call.videos);

  CLI::App& serve = add("serve", "Run the API, the scheduler and workers",
                        "  backlot serve --model MiniMaxAI/MiniMax-H3\n"
                        "  backlot serve --model MiniMaxAI/MiniMax-H3 --profile h3,fast-h3,ltx-2\n"
                        "  backlot serve --no-workers --redis redis://queue --store file:///shared/videos");
  add_api_flags(serve, call.service, call.no_workers);
  add_session_flags(serve, call.service);
  add_language_model_flags(serve, call.service);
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
  add_retry_flag(qualify, call.qualify.retry_seconds);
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

  CLI::App& backup =
      add("backup", "Copy a deployment's records and videos into a folder, and when run again what is new",
          "  backlot backup /backups/backlot\n"
          "  backlot backup /backups/backlot --prune --redis redis://queue --store s3://videos/backlot");
  backup.add_option("folder", call.backup.folder, "A new or empty folder, or an earlier backup")->required();
  CLI::Option* const prune =
      backup.add_flag("--prune", call.backup.prune, "Also remove the copies of objects that the store no longer has");
  backup
      .add_flag("--records-only", call.backup.records_only, "Leave the objects out, for a store with its own backups")
      ->excludes(prune);
  add_place_flags(backup, call.service);

  CLI::App& restore = add("restore", "Make a deployment from a backup, in a Redis that has none",
                          "  backlot restore /backups/backlot --data-dir restored\n"
                          "  backlot restore /backups/backlot --redis redis://queue --store s3://videos/backlot\n"
                          "  backlot restore /backups/backlot --check");
  restore.add_option("folder", call.backup.folder, "What `backlot backup` wrote, or dump.rdb with objects/")
      ->required();
  restore.add_flag("--check", call.backup.check, "Only compare every file of the backup with its checksum");
  add_place_flags(restore, call.service);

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
                      "  backlot admin hosts drain gpu1 --wait\n"
                      "  backlot admin keys create --tenant acme --max-running 2\n"
                      "  backlot admin usage --start 2027-01 --group-by tenant,metadata.project --csv\n"
                      "  backlot admin webhooks replay video_0123"),
                  call.admin);

  app.add_subcommand("bench", "Measure speed: `bench engine`, `bench queue`, `bench encoder`")
      ->prefix_command()
      ->set_help_flag();
}

}  // namespace backlot
