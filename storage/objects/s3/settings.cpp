#include "storage/objects/s3/settings.hpp"

#include <fmt/core.h>

#include "storage/objects/aws/http.hpp"
#include "storage/objects/aws/signature.hpp"
#include "storage/objects/aws/sources.hpp"

namespace backlot {
namespace {

bool is_address(const std::string& host) {
  return host.starts_with('[') || host.find_first_not_of("0123456789.") == std::string::npos;
}

bool is_named_by_host(const aws::Config& config, const std::string& bucket) {
  const std::string style = config.setting("AWS_S3_ADDRESSING_STYLE", "s3.addressing_style");
  const std::string endpoint = config.endpoint(aws::Service::s3);
  if (style == "path") return false;
  // AWS's certificates do not cover a name with more dots.
  if (style.empty() || style == "auto") return endpoint.empty() && bucket.find('.') == std::string::npos;
  if (style != "virtual") {
    aws::refuse_setting(fmt::format("AWS_S3_ADDRESSING_STYLE should be auto, path or virtual, not '{}'", style));
  }
  if (!endpoint.empty() && is_address(aws::host_of(endpoint))) {
    aws::refuse_setting("AWS_S3_ADDRESSING_STYLE=virtual needs a host's name in AWS_ENDPOINT_URL, and not an address");
  }
  return true;
}

}  // namespace

S3Settings S3Settings::from(const std::string& url, const aws::Environment& environment) {
  std::string place = url.substr(std::string_view{"s3://"}.size());
  place = place.erase(place.find_last_not_of('/') + 1) + '/';
  const std::string bucket = place.substr(0, place.find('/'));
  if (!aws::is_plain_name(bucket)) {
    aws::refuse_setting("--store should be like s3://bucket/prefix, with a bucket's name and no credentials");
  }

  const aws::Config config{environment};
  const std::string given = config.endpoint(aws::Service::s3);
  auto [origin, path] = aws::Endpoint::of(given.empty() ? "https://" + config.usual_host(aws::Service::s3) : given);
  if (is_named_by_host(config, bucket)) {
    origin.insert(origin.find("://") + 3, bucket + '.');
  } else {
    path += '/' + bucket;
  }
  return {.origin = origin,
          .bucket_path = path,
          .prefix = place.substr(bucket.size() + 1),
          .region = config.region(),
          .keyring = std::make_shared<aws::Keyring>(aws::choose_source(config)),
          .ca_bundle = config.ca_bundle()};
}

}  // namespace backlot
