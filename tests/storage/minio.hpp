#pragma once

#include <map>
#include <optional>
#include <string>

#include "storage/objects/s3/settings.hpp"

namespace backlot::test {

using Variables = std::map<std::string, std::string>;

/// Only these, and AWS_EC2_METADATA_DISABLED unless they say otherwise.
aws::Environment environment_of(Variables variables);

std::shared_ptr<aws::Keyring> keyring_of(const aws::Credentials& credentials);

/// Settings for a store at `endpoint`, whatever this process's environment says.
S3Settings s3_settings(const std::string& endpoint, const std::string& url);

/// A new prefix in a MinIO that runs on loopback until this process ends. If `minio` is not on the PATH, this prints
/// that the check is skipped.
std::optional<S3Settings> fresh_minio_prefix();

}  // namespace backlot::test
