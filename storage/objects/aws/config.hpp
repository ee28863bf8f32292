#pragma once

#include <functional>
#include <optional>

#include "storage/objects/aws/config_files.hpp"

namespace backlot::aws {

/// A variable's value, or empty.
using Environment = std::function<std::string(const char* name)>;

enum class Service { s3, sts };

/// The AWS_* variables, and the profile that they choose. A variable wins over the profile. Throws "invalid_option".
class Config {
public:
  explicit Config(Environment environment);

  std::string variable(const char* name) const { return environment_(name); }
  /// The variable, or else that key of the profile, or else empty.
  std::string setting(const char* name, const std::string& key) const;

  const ConfigFiles& files() const { return files_; }
  const std::string& profile_name() const { return profile_name_; }
  std::optional<Section> profile(const std::string& name) const;

  std::string region() const;
  std::string ca_bundle() const { return setting("AWS_CA_BUNDLE", "ca_bundle"); }
  /// The URL that was given for the service, or empty for AWS's own.
  std::string endpoint(Service service) const;
  /// AWS's own host for it in the region, such as s3.eu-west-1.amazonaws.com.
  std::string usual_host(Service service) const;

private:
  Environment environment_;
  ConfigFiles files_;
  std::map<std::string, Section> sections_;
  std::string profile_name_;
  Section profile_;
};

/// Whether it can be a part of a host's name, as a bucket's or a region's must.
bool is_plain_name(const std::string& name);

}  // namespace backlot::aws
