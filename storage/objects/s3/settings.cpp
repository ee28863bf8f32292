#include "storage/objects/s3/settings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"

namespace backlot {
namespace {

[[noreturn]] void refuse(std::string message) {
  throw Failure{Blame::request, errc::invalid_option, std::move(message)};
}

std::string without_last_slashes(std::string text) { return text.erase(text.find_last_not_of('/') + 1); }

bool is_plain_name(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  });
}

}  // namespace

S3Settings S3Settings::from(const std::string& url, const Environment& environment) {
  const auto either = [&](const char* name, const char* otherwise) {
    const std::string value = environment(name);
    return value.empty() ? environment(otherwise) : value;
  };
  const std::string place = without_last_slashes(url.substr(std::string_view{"s3://"}.size())) + '/';
  const std::string bucket = place.substr(0, place.find('/'));
  if (!is_plain_name(bucket))
    refuse("--store should be like s3://bucket/prefix, with a bucket's name and no credentials");

  S3Settings settings{.prefix = place.substr(bucket.size() + 1),
                      .region = either("AWS_REGION", "AWS_DEFAULT_REGION"),
                      .access_key = environment("AWS_ACCESS_KEY_ID"),
                      .secret_key = environment("AWS_SECRET_ACCESS_KEY"),
                      .session_token = environment("AWS_SESSION_TOKEN"),
                      .ca_bundle = environment("AWS_CA_BUNDLE")};
  if (settings.access_key.empty() || settings.secret_key.empty()) {
    refuse(
        "an s3:// store needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment; profiles and "
        "instance roles are not read");
  }
  if (settings.region.empty()) settings.region = "us-east-1";
  if (!is_plain_name(settings.region))
    refuse(fmt::format("AWS_REGION should be like us-east-1, not '{}'", settings.region));

  if (const std::string endpoint = either("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"); !endpoint.empty()) {
    if (!endpoint.starts_with("http://") && !endpoint.starts_with("https://")) {
      refuse("AWS_ENDPOINT_URL should start with https:// or http://");
    }
    settings.origin = endpoint.substr(0, endpoint.find('/', endpoint.find("://") + 3));
    settings.bucket_path = without_last_slashes(endpoint.substr(settings.origin.size())) + '/' + bucket;
    // Browsers leave a default port out of the Host header, which a presigned URL's signature covers.
    const std::string default_port = endpoint.starts_with("https") ? ":443" : ":80";
    if (settings.origin.ends_with(default_port)) settings.origin.resize(settings.origin.size() - default_port.size());
  } else if (bucket.find('.') == std::string::npos) {
    settings.origin = fmt::format("https://{}.s3.{}.amazonaws.com", bucket, settings.region);
  } else {  // AWS's certificates do not cover a name with more dots.
    settings.origin = fmt::format("https://s3.{}.amazonaws.com", settings.region);
    settings.bucket_path = '/' + bucket;
  }
  return settings;
}

}  // namespace backlot
