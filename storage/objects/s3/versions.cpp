#include "storage/objects/s3/versions.hpp"

#include <algorithm>

namespace backlot::s3 {
namespace {

/// The marks come last, so that no version shows again if the removal is cut short.
std::vector<std::string> versions_of(Bucket& bucket, const std::string& key) {
  const std::string full_key = bucket.settings().prefix + key;
  Request request{.query = {{"versions", ""}, {"prefix", full_key}}};
  std::vector<std::string> versions;
  std::vector<std::string> marks;
  while (true) {
    const std::string page = call(bucket, request);
    for (const auto& [element, ids] : {std::pair{"Version", &versions}, std::pair{"DeleteMarker", &marks}}) {
      for (std::string_view rest = page; const auto entry = take_element(rest, element);) {
        if (text_of(*entry, "Key") == full_key) ids->push_back(text_of(*entry, "VersionId"));
      }
    }
    if (text_of(page, "IsTruncated") != "true" || text_of(page, "NextKeyMarker") != full_key) break;
    request.query["key-marker"] = full_key;
    request.query["version-id-marker"] = text_of(page, "NextVersionIdMarker");
  }
  versions.insert(versions.end(), marks.begin(), marks.end());
  return versions;
}

bool expires_all_under(std::string_view rule, const std::string& prefix) {
  const auto has = [&](const char* element) { return !text_of(rule, element).empty(); };
  const std::array narrowing{"Tag", "ObjectSizeGreaterThan", "ObjectSizeLessThan", "NewerNoncurrentVersions"};
  return text_of(rule, "Status") == "Enabled" && has("NoncurrentVersionExpiration") &&
         prefix.starts_with(text_of(rule, "Prefix")) && std::ranges::none_of(narrowing, has);
}

}  // namespace

Removal remove_or_hide(Bucket& bucket, const std::string& key) {
  const Request request{.method = "DELETE", .key = key};
  try {
    return retrying(bucket, [&] {
      Transfer transfer{bucket, request};
      check_status(bucket, request, transfer);
      return transfer.header("x-amz-delete-marker") == "true" ? Removal::hidden : Removal::gone;
    });
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return Removal::gone;
  }
}

void remove_versions(Bucket& bucket, const std::string& key) {
  for (const std::string& id : versions_of(bucket, key)) {
    call(bucket, {.method = "DELETE", .key = key, .query = {{"versionId", id}}});
  }
}

bool expires_old_versions(Bucket& bucket) {
  const Request request{.query = {{"lifecycle", ""}}};
  Transfer transfer{bucket, request};
  if (transfer.status() == 404) return false;
  check_status(bucket, request, transfer);
  const std::string rules = read_xml(transfer);
  for (std::string_view rest = rules; const auto rule = take_element(rest, "Rule");) {
    if (expires_all_under(*rule, bucket.settings().prefix)) return true;
  }
  return false;
}

}  // namespace backlot::s3
