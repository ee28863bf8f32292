#include "storage/objects/aws/config.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "storage/objects/aws/credentials.hpp"

namespace backlot::aws {
namespace {

std::string first_of(std::initializer_list<std::string> values) {
  const auto* const found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

std::string name_of(Service service) { return service == Service::s3 ? "s3" : "sts"; }

}  // namespace

Config::Config(Environment environment)
    : environment_{std::move(environment)}, profile_name_{first_of({variable("AWS_PROFILE"), "default"})} {
  const bool is_named = !variable("AWS_PROFILE").empty();
  // Whoever passes keys is not sent to another region or store by a profile that they keep for something else.
  if (!is_named && !variable("AWS_ACCESS_KEY_ID").empty()) return;

  const auto path = [&](const char* name, const char* usual) -> std::string {
    std::string given = first_of({variable(name), usual});
    if (!given.starts_with("~/")) return given;
    return variable("HOME").empty() ? "" : variable("HOME") + given.substr(1);
  };
  files_ = {path("AWS_CONFIG_FILE", "~/.aws/config"), path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")};
  sections_ = files_.read();
  if (is_named && !profile(profile_name_)) {
    refuse_setting(fmt::format("AWS_PROFILE is '{}', but neither '{}' nor '{}' has such a profile", profile_name_,
                               files_.config, files_.credentials));
  }
  profile_ = profile(profile_name_).value_or(Section{});
}

std::string Config::setting(const char* name, const std::string& key) const {
  return first_of({variable(name), profile_[key]});
}

std::optional<Section> Config::profile(const std::string& name) const {
  const auto found = sections_.find("profile " + name);
  return found == sections_.end() ? std::nullopt : std::optional{found->second};
}

std::string Config::region() const {
  std::string region = first_of({variable("AWS_REGION"), setting("AWS_DEFAULT_REGION", "region"), "us-east-1"});
  if (!is_plain_name(region)) refuse_setting(fmt::format("AWS_REGION should be like us-east-1, not '{}'", region));
  return region;
}

std::string Config::endpoint(Service service) const {
  std::string of_service;
  if (const std::string services = profile_["services"]; !services.empty()) {
    const auto found = sections_.find("services " + services);
    if (found == sections_.end()) refuse_setting(fmt::format("{} has no [services {}]", files_.config, services));
    of_service = found->second[name_of(service) + ".endpoint_url"];
  }
  std::string url = first_of({variable(service == Service::s3 ? "AWS_ENDPOINT_URL_S3" : "AWS_ENDPOINT_URL_STS"),
                              variable("AWS_ENDPOINT_URL"), of_service, profile_["endpoint_url"]});
  if (!url.empty() && !url.starts_with("http://") && !url.starts_with("https://")) {
    refuse_setting("AWS_ENDPOINT_URL, or a profile's endpoint_url, should start with https:// or http://");
  }
  return url;
}

std::string Config::usual_host(Service service) const {
  const std::string place = region();
  const char* const domain = place.starts_with("cn-")     ? "amazonaws.com.cn"
                             : place.starts_with("eusc-") ? "amazonaws.eu"
                                                          : "amazonaws.com";
  return fmt::format("{}.{}.{}", name_of(service), place, domain);
}

bool is_plain_name(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) || letter == '.' || letter == '-' || letter == '_';
  });
}

}  // namespace backlot::aws
