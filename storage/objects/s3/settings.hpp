#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "storage/objects/aws/config.hpp"
#include "storage/objects/aws/keyring.hpp"

namespace backlot {

/// Where a bucket is, and how to be let in.
struct S3Settings {
  std::string origin;       ///< Scheme, host and port.
  std::string bucket_path;  ///< "/bucket", or empty if the host names the bucket.
  std::string prefix;       ///< Of every key. Empty, or it ends in a slash.
  std::string region;
  std::shared_ptr<aws::Keyring> keyring;
  std::string ca_bundle;
  /// A request that moves no byte for this long has failed.
  std::chrono::milliseconds stall{15'000};
  /// A larger file is sent in parts of this size. S3 takes from 5 MiB to 5 GiB.
  std::int64_t part_bytes = 256 << 20;

  /// From s3://bucket/prefix, the AWS_* variables and the profile. Throws "invalid_option". It makes no request.
  static S3Settings from(const std::string& url, const aws::Environment& environment);

  std::string host() const { return origin.substr(origin.find("://") + 3); }
};

}  // namespace backlot
