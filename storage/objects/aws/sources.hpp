#pragma once

#include "storage/objects/aws/config.hpp"
#include "storage/objects/aws/credentials.hpp"

/// None of these makes a request, or keeps the Config. Each throws "invalid_option" for settings that cannot work.
namespace backlot::aws {

/// The first source that is set up, in the order of AWS's own tools. A source that then fails is never passed over,
/// since the next might be another identity.
Source choose_source(const Config& config);

/// Nothing unless both keys are set.
std::optional<Source> keys_in_environment(const Config& config);

/// Nothing if the profile does not say where credentials come from.
std::optional<Source> profile_source(const Config& config, const std::string& name);

/// A profile's credential_process, which a shell runs.
Source process_source(const std::string& command);

/// ECS's task roles, and EKS Pod Identity. Nothing outside such a container.
std::optional<Source> container_role(const Config& config);

/// EC2's, by IMDSv2. Nothing if AWS_EC2_METADATA_DISABLED.
std::optional<Source> instance_role(const Config& config);

struct Role {
  std::string arn;
  std::string session_name;  ///< These three may be empty.
  std::string external_id;
  std::string seconds;
};

/// A role that STS gives for the token in a file, as with a Kubernetes service account.
Source web_identity_role(const Config& config, const Role& role, const std::string& token_file);

/// A role that STS gives to the holder of other credentials.
Source assumed_role(const Config& config, const Role& role, const Source& holder);

}  // namespace backlot::aws
