#include "ops/backlot/doctor/bucket.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "storage/objects/s3/store.hpp"

namespace backlot::doctor {
namespace {

Finding old_versions(const S3Versioning& versioning) {
  const std::string rule = "give the bucket the lifecycle rule in docs/storage.md";
  if (versioning.has_expiry_rule == true) {
    return {"versions", Health::ok, "the bucket has versioning, and a lifecycle rule removes the old versions"};
  }
  const char* const no_rule = versioning.has_expiry_rule ? "no lifecycle rule removes all old versions"
                                                         : "its lifecycle rules could not be read";
  if (versioning.why_versions_stay.empty()) {
    return {"versions", Health::warning,
            fmt::format("the bucket has versioning and {}, so deleted videos may stay on the bill", no_rule), rule};
  }
  return {"versions", Health::warning,
          fmt::format("the bucket has versioning and {}, so deleted videos and every resume point may stay on the "
                      "bill: {}",
                      no_rule, versioning.why_versions_stay),
          "allow s3:ListBucketVersions and s3:DeleteObjectVersion, and " + rule};
}

}  // namespace

Findings examine_bucket(const std::string& url) {
  try {
    const auto objects = open_object_store(url);
    auto& bucket = dynamic_cast<S3Store&>(*objects);
    const std::string prefix = fmt::format("probe-{}/", random_hex(12));
    bucket.put(prefix + "doctor", prefix);
    const bool faithful = bucket.get(prefix + "doctor") == prefix && bucket.list(prefix).size() == 1;
    const std::optional<S3Versioning> versioning = bucket.remove_probe(prefix + "doctor");
    if (!faithful) {
      return {{"store", Health::failed, url + " did not give back what was just written",
               "use a store with read-after-write consistency"}};
    }
    Findings findings{{"store", Health::ok,
                       fmt::format("{} writes, reads, lists and deletes, with credentials from {}", url,
                                   bucket.credentials_source())}};
    if (versioning) findings.push_back(old_versions(*versioning));
    return findings;
  } catch (const Failure& failure) {
    return {{"store", Health::failed, failure.what(),
             "check --store and the AWS_* variables; the key must get, put, delete and list in a bucket that exists"}};
  }
}

}  // namespace backlot::doctor
