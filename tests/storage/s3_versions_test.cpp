#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "storage/objects/s3/calls.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"

namespace backlot {
namespace {

/// A new bucket of MinIO's, with versioning.
struct VersionedBucket {
  VersionedBucket(S3Settings settings, bool can_lock) : bucket{renamed(std::move(settings))}, store{bucket.settings()} {
    const s3::Body nothing = s3::body_of(std::string_view{""});
    s3::call(bucket, {.method = "PUT", .headers = {{"x-amz-bucket-object-lock-enabled", can_lock ? "true" : "false"}}},
             &nothing);
    configure("versioning", "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>");
  }

  static S3Settings renamed(S3Settings settings) {
    settings.bucket_path = "/versioned-" + random_hex(8);
    return settings;
  }

  void configure(const char* what, std::string_view xml) {
    const s3::Body body = s3::body_of(xml);
    s3::call(bucket, {.method = "PUT", .query = {{what, ""}}}, &body);
  }

  /// Its versions, and the marks that hide them.
  int entries_of(const std::string& key) {
    const std::string page = s3::call(bucket, {.query = {{"versions", ""}}});
    int count = 0;
    for (std::string_view rest = page; const auto found = s3::take_element(rest, "Key");) {
      count += *found == bucket.settings().prefix + key;
    }
    return count;
  }

  s3::Bucket bucket;
  S3Store store;
};

const std::string of_attempt = "jobs/video_" + std::string(32, 'a') + "/1-2-0123456789abcdef-";

TEST_CASE("a bucket with versioning keeps a removed video, and nothing of a resume point", "[versions]") {
  const auto minio = test::fresh_minio_prefix();
  if (!minio) return;
  VersionedBucket versioned{*minio, false};
  const std::string point = of_attempt + "step-1.latents";
  const std::string video = of_attempt + "video.mp4";
  for (const std::string& key : {point, point, point + ".mine", video}) versioned.store.put(key, "bytes");
  REQUIRE(versioned.entries_of(point) == 2);

  for (const std::string& key : {point, point, video}) versioned.store.remove(key);
  CHECK(versioned.entries_of(point) == 0);
  CHECK(versioned.entries_of(point + ".mine") == 1);
  CHECK(versioned.entries_of(video) == 2);
  CHECK(!versioned.store.find(video));
}

TEST_CASE("a bucket with Object Lock takes uploads, and hides what it may not remove", "[versions]") {
  const auto minio = test::fresh_minio_prefix();
  if (!minio) return;
  VersionedBucket locked{*minio, true};
  locked.configure("object-lock",
                   "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>"
                   "<Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>");
  const std::string point = of_attempt + "step-1.latents";
  locked.store.put(point, "bytes");
  locked.store.remove(point);
  CHECK(!locked.store.find(point));
  CHECK(locked.entries_of(point) == 2);

  locked.store.put("probe", "");
  CHECK_THAT(locked.store.remove_probe("probe")->why_versions_stay, ContainsSubstring("WORM"));
}

TEST_CASE("a probe tells whether a lifecycle rule removes all of the store's old versions", "[versions]") {
  const auto minio = test::fresh_minio_prefix();
  if (!minio) return;
  CHECK(!S3Store{*minio}.remove_probe("probe"));

  VersionedBucket versioned{*minio, false};
  const auto has_rule = [&] {
    versioned.store.put("probe", "");
    return versioned.store.remove_probe("probe").value().has_expiry_rule.value();
  };
  const auto has_rule_with = [&](const char* status, const char* filter) {
    versioned.configure("lifecycle",
                        fmt::format("<LifecycleConfiguration><Rule><ID>a</ID><Status>{}</Status><Filter>{}</Filter>"
                                    "<NoncurrentVersionExpiration><NoncurrentDays>7</NoncurrentDays>"
                                    "</NoncurrentVersionExpiration></Rule></LifecycleConfiguration>",
                                    status, filter));
    return has_rule();
  };
  CHECK(!has_rule());
  CHECK(!has_rule_with("Enabled", "<Prefix>other/</Prefix>"));
  CHECK(!has_rule_with("Enabled", "<Tag><Key>a</Key><Value>b</Value></Tag>"));
  CHECK(!has_rule_with("Disabled", "<Prefix>a prefix/</Prefix>"));
  CHECK(has_rule_with("Enabled", "<Prefix>a prefix/</Prefix>"));
  CHECK(versioned.entries_of("probe") == 0);
}

}  // namespace
}  // namespace backlot
