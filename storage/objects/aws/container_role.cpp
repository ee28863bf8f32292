#include <fmt/core.h>

#include "storage/objects/aws/http.hpp"
#include "storage/objects/aws/sources.hpp"

namespace backlot::aws {
namespace {

constexpr const char* ecs_agent = "169.254.170.2";

bool is_agent(const std::string& host) {
  return is_loopback(host) || host == ecs_agent || host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

}  // namespace

std::optional<Source> container_role(const Config& config) {
  const std::string path = config.variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  const std::string url = path.empty() ? config.variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                                       : fmt::format("http://{}{}", ecs_agent, path);
  if (url.empty()) return std::nullopt;
  const bool is_local = is_agent(host_of(url));
  if (!url.starts_with("https://") && !(url.starts_with("http://") && is_local)) {
    refuse_setting(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI should start with https://, or with http:// and a loopback address or that "
        "of ECS's or EKS's agent");
  }
  return Source{"the container's role",
                [question = Question{.url = url, .ca_bundle = config.ca_bundle(), .is_local = is_local},
                 token = config.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
                 token_file = config.variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")] {
                  Question asked = question;
                  const std::string proof = token_file.empty() ? token : read_token_file(token_file);
                  if (!proof.empty()) asked.headers["authorization"] = proof;
                  const auto [status, body] = ask(asked);
                  if (status == 200) return credentials_from_json(body, "its agent");
                  refuse(
                      fmt::format("its agent answered with {} ({:.200}); check that the task or the service "
                                  "account has a role",
                                  status, body));
                }};
}

}  // namespace backlot::aws
