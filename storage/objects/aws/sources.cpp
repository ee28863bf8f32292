#include "storage/objects/aws/sources.hpp"

namespace backlot::aws {

std::optional<Source> keys_in_environment(const Config& config) {
  const std::string expiry = config.variable("AWS_CREDENTIAL_EXPIRATION");
  Credentials keys{config.variable("AWS_ACCESS_KEY_ID"), config.variable("AWS_SECRET_ACCESS_KEY"),
                   config.variable("AWS_SESSION_TOKEN"), parse_time(expiry)};
  if (keys.access_key.empty() && keys.secret_key.empty()) return std::nullopt;
  if (keys.access_key.empty() || keys.secret_key.empty()) {
    refuse_setting("set both of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  }
  if (!expiry.empty() && !keys.expires) refuse_setting("AWS_CREDENTIAL_EXPIRATION should be like 2030-01-31T12:00:00Z");
  return Source{"AWS_ACCESS_KEY_ID", [keys = std::move(keys)] { return keys; }};
}

Source choose_source(const Config& config) {
  if (auto keys = keys_in_environment(config)) return *keys;

  const std::string token_file = config.variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  const bool profile_has_role = !config.profile(config.profile_name()).value_or(Section{})["role_arn"].empty();
  if (!token_file.empty() && !profile_has_role) {
    const Role role{config.variable("AWS_ROLE_ARN"), config.variable("AWS_ROLE_SESSION_NAME")};
    if (role.arn.empty()) refuse_setting("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN too");
    return web_identity_role(config, role, token_file);
  }
  if (auto profile = profile_source(config, config.profile_name())) return *profile;
  if (auto container = container_role(config)) return *container;
  if (auto instance = instance_role(config)) {
    instance->name += ", since no AWS_ACCESS_KEY_ID, web identity, profile or container's role is set up";
    return *instance;
  }
  refuse_setting(
      "an s3:// store needs credentials: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a web identity, a profile or a "
      "container's role. AWS_EC2_METADATA_DISABLED rules out an instance's role");
}

}  // namespace backlot::aws
