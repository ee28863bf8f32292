#include <cstdio>
#include <cstring>

#include <fmt/core.h>
#include <unistd.h>

#include "ops/backlot/doctor/bucket.hpp"
#include "ops/backlot/doctor/finding.hpp"
#include "ops/backlot/service/host.hpp"
#include "storage/jobs/job_store.hpp"
#include "storage/jobs/pairing.hpp"
#include "storage/jobs/redis_check.hpp"
#include "storage/objects/object_store.hpp"
#include "workers/media/video/versions.hpp"

namespace backlot::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t comfortable_space = 1 << 30;

Finding codecs(const EncoderSettings& settings) {
  try {
    check_encoder(settings);
  } catch (const Failure& failure) {
    return {"codecs", Health::failed, failure.what(), "check --preset, and install an FFmpeg that has libx264"};
  }
  return {"codecs", Health::ok, fmt::format("FFmpeg {} encodes H.264 and AAC", ffmpeg_version())};
}

Finding private_redis() {
  int major = 0;
  int minor = 0;
  if (std::FILE* const answer = ::popen("redis-server --version 2>/dev/null", "r")) {  // NOLINT
    if (std::fscanf(answer, "%*s %*s v=%d.%d", &major, &minor) != 2) major = 0;        // NOLINT
    ::pclose(answer);
  }
  const std::string found = fmt::format("redis-server {}.{}", major, minor);
  if (major >= 7) return {"redis", Health::ok, "serve will start a private " + found};
  return {"redis", Health::failed, major == 0 ? "there is no redis-server on the PATH" : found + " is too old",
          "install redis-server 7.0 or later, or pass --redis URL"};
}

Finding shared_redis(const std::string& url, bool allow_lossy = false) {
  try {
    JobStore store{RedisUrl::parse(url)};
    const auto [lossy, unchecked, fragile, replicas] = check_redis(store);
    if (!lossy.empty()) {
      return {"redis", allow_lossy ? Health::warning : Health::failed,
              lossy + (unchecked.empty() ? "" : "; ") + unchecked,
              allow_lossy ? "put that in redis.conf"
                          : "put that in redis.conf, give it replicas, or pass --allow-lossy-redis"};
    }
    if (!unchecked.empty()) {
      return {"redis", Health::warning, unchecked, "give its user +info +config|get, or check those settings yourself"};
    }
    if (!fragile.empty()) {
      return {"redis", Health::warning, fragile, "run three servers, and list three Sentinels if it has any"};
    }
    const std::string waits = replicas > 0 ? fmt::format("; a write waits for {} of its replicas", replicas) : "";
    return {"redis", Health::ok, fmt::format("{} answers, and no setting risks a job{}", store.url().where(), waits)};
  } catch (const Failure& failure) {
    return {"redis", Health::failed, failure.what(),
            failure.error().code == errc::redis_unavailable ? "start the server and any replicas, or correct --redis"
                                                            : "correct --redis, or the server's settings"};
  }
}

/// The private Redis of a `serve` that is running, or else the program that one would start.
Finding own_redis(const std::string& url) {
  try {
    const RedisConnection listening{RedisUrl::parse(url), std::chrono::seconds{1}};
  } catch (const Failure&) {
    return private_redis();
  }
  Finding finding = shared_redis(url);
  if (finding.health == Health::failed) finding.remedy = "read redis/redis.log in the data folder, and restart serve";
  return finding;
}

/// Judges a folder that may not exist yet by the nearest one that does. Creating it here could leave it to root.
Finding folder(const std::string& check, const fs::path& path, std::string_view flag) {
  std::error_code ignored;
  fs::path existing = fs::absolute(path);
  while (!fs::exists(existing, ignored) && existing.has_relative_path()) existing = existing.parent_path();
  const std::string remedy = fmt::format("choose another {}", flag);
  if (!fs::is_directory(existing, ignored)) return {check, Health::failed, existing.string() + " is no folder", remedy};
  if (::access(existing.c_str(), R_OK | W_OK | X_OK) != 0) {
    return {check, Health::failed, fmt::format("{}: {}", existing.string(), std::strerror(errno)),
            "run as the user who owns it, or " + remedy};
  }
  const std::uintmax_t free = fs::space(existing, ignored).available;
  const std::string found = fmt::format("{} has {:.1f} GiB free", path.string(), static_cast<double>(free) / (1 << 30));
  if (free >= comfortable_space) return {check, Health::ok, found};
  return {check, Health::warning, found, "free some space, or " + remedy};
}

/// Only a warning, since a worker does without it.
Finding temporary_folder() {
  std::error_code missing;
  const fs::path path = fs::temp_directory_path(missing);
  Finding finding = missing ? Finding{"tmp", Health::failed, "TMPDIR, or else /tmp, is no folder", "set TMPDIR to one"}
                            : folder("tmp", path, "TMPDIR");
  if (finding.health != Health::failed) return finding;
  return {"tmp", Health::warning, finding.found + ", so serve cannot take uploads or store a live session's video",
          finding.remedy};
}

Findings store(const std::string& url) {
  constexpr std::string_view file_scheme = "file://";
  if (url.starts_with(file_scheme)) return {folder("store", url.substr(file_scheme.size()), "--store")};
  if (url.find("://") == std::string::npos) return {folder("store", url, "--store")};
  return examine_bucket(url);
}

/// Nothing if there is no Redis to ask, or no store: their own findings say so.
std::optional<Finding> pairing(const ServiceOptions& options, const std::string& redis) {
  const std::string url = options.store_url();
  const fs::path folder = url.starts_with("file://") ? url.substr(std::strlen("file://")) : url;
  try {
    JobStore jobs{RedisUrl::parse(redis)};
    // Opening a folder that is missing would create it.
    std::error_code ignored;
    const auto objects = url.starts_with("s3://") || fs::exists(folder, ignored) ? open_object_store(url) : nullptr;
    if (!check_pairing(jobs.scripts(), objects.get(), store_name(options))) {
      return Finding{"pairing", Health::ok, "neither the store nor the Redis belongs with another"};
    }
    return Finding{"pairing", Health::warning,
                   "another deployment has used the store with a copy of this Redis, so nothing is removed from it",
                   "once the other has stopped for good, run `backlot adopt-store`"};
  } catch (const Failure& failure) {
    if (failure.error().code != errc::store_mismatch) return std::nullopt;
    return Finding{"pairing", Health::failed, failure.what(), "correct --store or --redis"};
  }
}

}  // namespace

Findings examine_services(const ServiceOptions& options) {
  Findings findings;
  if (options.workers) findings.push_back(codecs(options.encoder));
  const std::string redis = options.redis.empty()
                                ? "unix://" + (fs::absolute(options.data_dir) / "redis/redis.sock").string()
                                : options.redis;
  findings.push_back(options.redis.empty() ? own_redis(redis) : shared_redis(redis, options.allow_lossy_redis));
  const bool redis_works = findings.back().health != Health::failed;
  for (Finding& finding : store(options.store_url())) findings.push_back(std::move(finding));
  if (redis_works && findings.back().health != Health::failed) {
    if (auto finding = pairing(options, redis)) findings.push_back(std::move(*finding));
  }
  if (options.workers || options.redis.empty()) findings.push_back(folder("data_dir", options.data_dir, "--data-dir"));
  findings.push_back(temporary_folder());
  return findings;
}

}  // namespace backlot::doctor
