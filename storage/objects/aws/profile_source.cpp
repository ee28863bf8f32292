#include <set>

#include <fmt/core.h>

#include "storage/objects/aws/sources.hpp"

namespace backlot::aws {
namespace {

[[noreturn]] void refuse_profile(const std::string& name, std::string_view fault) {
  refuse_setting(fmt::format("the AWS profile '{}' {}", name, fault));
}

/// The files are read at each fetch, since some tools keep temporary keys fresh in them.
Source keys_in_profile(const ConfigFiles& files, const std::string& name) {
  return {
      fmt::format("the profile '{}'", name), [files, name] {
        const Section profile = files.read()["profile " + name];
        Credentials keys{profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
        if (keys.access_key.empty() || keys.secret_key.empty()) {
          refuse("it needs both aws_access_key_id and aws_secret_access_key");
        }
        return keys;
      }};
}

std::optional<Source> named_source(const Config& config, const std::string& profile, const std::string& source) {
  if (source == "Environment") return keys_in_environment(config);
  if (source == "EcsContainer") return container_role(config);
  if (source == "Ec2InstanceMetadata") return instance_role(config);
  refuse_profile(profile, "has a credential_source that is not Environment, EcsContainer or Ec2InstanceMetadata");
}

/// `served` are the profiles whose roles this one's credentials are for.
std::optional<Source> follow_profile(const Config& config, const std::string& name, std::set<std::string> served) {
  const Section profile = config.profile(name).value_or(Section{});
  const Role role{profile["role_arn"], profile["role_session_name"], profile["external_id"],
                  profile["duration_seconds"]};
  // A profile may be its own source_profile, and then its keys are what is meant.
  if (!profile["aws_access_key_id"].empty() && (role.arn.empty() || !served.empty())) {
    return keys_in_profile(config.files(), name);
  }
  if (!served.insert(name).second) refuse_profile(name, "leads back to itself through source_profile");
  for (const char* key : {"sso_session", "sso_start_url", "login_session", "mfa_serial"}) {
    if (profile[key].empty() || (role.arn.empty() && !profile["credential_process"].empty())) continue;
    refuse_profile(name, fmt::format("has {}, which needs a person to sign in; use a profile with credential_process = "
                                     "aws configure export-credentials --profile {}",
                                     key, name));
  }
  if (role.arn.empty()) {
    if (!profile["web_identity_token_file"].empty()) refuse_profile(name, "has a token's file but no role_arn");
    if (profile["credential_process"].empty()) return std::nullopt;
    return process_source(profile["credential_process"]);
  }

  if (const std::string file = profile["web_identity_token_file"]; !file.empty()) {
    return web_identity_role(config, role, file);
  }
  const std::string other = profile["source_profile"];
  const std::string source = profile["credential_source"];
  if (other.empty() == source.empty()) {
    refuse_profile(name, "has a role_arn, so it needs one of source_profile and credential_source");
  }
  const auto holder = other.empty() ? named_source(config, name, source) : follow_profile(config, other, served);
  if (!holder) refuse_profile(name, fmt::format("takes credentials from '{}{}', which has none", other, source));
  return assumed_role(config, role, *holder);
}

}  // namespace

std::optional<Source> profile_source(const Config& config, const std::string& name) {
  return follow_profile(config, name, {});
}

}  // namespace backlot::aws
