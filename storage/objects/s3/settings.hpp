#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace backlot {

/// Where a bucket is, and how to be let in.
struct S3Settings {
  std::string origin;       ///< Scheme, host and port.
  std::string bucket_path;  ///< "/bucket", or empty if the host names the bucket.
  std::string prefix;       ///< Of every key. Empty, or it ends in a slash.
  std::string region;
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string ca_bundle;
  /// A request that moves no byte for this long has failed.
  std::chrono::milliseconds stall{15'000};
  /// A larger file is sent in parts of this size. S3 takes from 5 MiB to 5 GiB.
  std::int64_t part_bytes = 256 << 20;

  /// A variable's value, or empty.
  using Environment = std::function<std::string(const char* name)>;

  /// From s3://bucket/prefix and the AWS_* variables, which are the only source of credentials.
  /// Throws "invalid_option". It makes no request.
  static S3Settings from(const std::string& url, const Environment& environment);

  std::string host() const { return origin.substr(origin.find("://") + 3); }
};

}  // namespace backlot
