#include <fmt/core.h>
#include <strings.h>

#include "scheduler/base/error.hpp"
#include "storage/objects/aws/http.hpp"
#include "storage/objects/aws/sources.hpp"

namespace backlot::aws {
namespace {

bool is_word(const std::string& text, const char* word) { return ::strcasecmp(text.c_str(), word) == 0; }

std::string metadata_service(const Config& config) {
  std::string url = config.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
  if (url.starts_with("http://") || url.starts_with("https://")) return url.erase(url.find_last_not_of('/') + 1);
  if (!url.empty()) refuse_setting("AWS_EC2_METADATA_SERVICE_ENDPOINT should start with http://");

  const std::string mode =
      config.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode");
  if (mode.empty() || is_word(mode, "IPv4")) return "http://169.254.169.254";
  if (is_word(mode, "IPv6")) return "http://[fd00:ec2::254]";
  refuse_setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE should be IPv4 or IPv6");
}

std::string metadata_token(const std::string& service) {
  try {
    const auto [status, token] = ask({.method = "PUT",
                                      .url = service + "/latest/api/token",
                                      .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}},
                                      .is_local = true});
    if (status == 200) return token;
    refuse(fmt::format("the metadata service answered with {} and no token", status));
  } catch (const Failure& failure) {
    throw Failure{Blame::dependency, failure.error().code,
                  fmt::format("{}; on EC2, enable IMDSv2, with a hop limit of 2 for a container", failure.what())};
  }
}

Credentials ask_instance(const std::string& service) {
  Question question{.url = service + "/latest/meta-data/iam/security-credentials/",
                    .headers = {{"x-aws-ec2-metadata-token", metadata_token(service)}},
                    .is_local = true};
  const auto read = [&] {
    const auto [status, body] = ask(question);
    if (status == 200) return body;
    refuse(fmt::format("the metadata service answered with {}; attach a role to the instance", status));
  };
  const std::string roles = read();
  question.url += roles.substr(0, roles.find_first_of("\r\n"));
  return credentials_from_json(read(), "the metadata service");
}

}  // namespace

std::optional<Source> instance_role(const Config& config) {
  if (is_word(config.variable("AWS_EC2_METADATA_DISABLED"), "true")) return std::nullopt;
  return Source{"the instance's role", [service = metadata_service(config)] { return ask_instance(service); }};
}

}  // namespace backlot::aws
