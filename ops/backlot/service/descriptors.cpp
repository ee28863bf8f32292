#include "ops/backlot/service/descriptors.hpp"

#include <algorithm>
#include <cmath>

#include <sys/resource.h>

#include "actors/runtime/log.hpp"

namespace backlot {
namespace {

/// Its socket, and then a body and its decoded copy, or a download from S3 with curl's two for waking it.
constexpr std::int64_t descriptors_per_connection = 4;

std::int64_t descriptors_apart_from_connections(const ServiceOptions& options) {
  constexpr std::int64_t process = 64;
  constexpr std::int64_t api = 320;  // Each thread of a pool has a connection to Redis, and may have a file or a child.
  constexpr std::int64_t group = 32;  // Its connections, its sinks' files, and the frames that wait for them.
  constexpr int most_gpus = 8;
  const int size = std::max(1, options.group_size.value_or(4));
  const int groups = options.workers ? options.groups.value_or(std::max(1, most_gpus / size)) : 0;
  return process + (options.api ? api : 0) + groups * (group + 2 * size);
}

}  // namespace

http::ServerLimits limits_within_descriptors(const ServiceOptions& options) {
  constexpr std::int64_t fewest_connections = 16;
  constexpr std::string_view remedy = "raise the hard limit (ulimit -Hn, or LimitNOFILE under systemd)";
  http::ServerLimits limits{.idle = std::chrono::milliseconds{std::llround(options.idle_seconds * 1000)}};
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const auto allowed = static_cast<std::int64_t>(std::min<rlim_t>(files.rlim_cur, INT32_MAX));
  const std::int64_t own = descriptors_apart_from_connections(options);
  const std::int64_t least = own + (options.api ? fewest_connections * descriptors_per_connection : 0);
  const std::int64_t most = own + (options.api ? limits.connections * descriptors_per_connection : 0);
  if (allowed < least) {
    throw Failure{
        Blame::request, errc::invalid_option,
        fmt::format("this process may open {} files, and needs at least {}; {} to {}", allowed, least, remedy, most)};
  }
  if (allowed < most) {
    limits.connections = static_cast<int>((allowed - own) / descriptors_per_connection);
    logging::info("this process may open {} files, so it keeps {} connections at once; for more, {} to {}", allowed,
                  limits.connections, remedy, most);
  }
  return limits;
}

}  // namespace backlot
