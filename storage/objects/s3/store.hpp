#pragma once

#include "storage/objects/listed_part.hpp"
#include "storage/objects/s3/settings.hpp"

namespace backlot {

namespace s3 {
class Bucket;
}

/// What becomes of the objects that are removed from a bucket with versioning.
struct S3Versioning {
  std::string why_versions_stay;        ///< Empty if they can be removed for good.
  std::optional<bool> has_expiry_rule;  ///< For old versions under the prefix. Nothing if the rules cannot be read.
};

/// Objects in AWS S3 or a compatible store, which checks each upload against its SHA-256. A request that fails in a way
/// that may pass is repeated a few times, and a download that breaks goes on from where it was.
class S3Store : public ObjectStore, public ListsInParts {
public:
  /// It makes no request.
  explicit S3Store(S3Settings settings);

  StoredObject put(const std::string& key, std::string_view bytes) override;
  StoredObject put_content(const std::string& key, const Content& content) override;
  std::unique_ptr<ObjectReader> open(const std::string& key, std::int64_t offset) override;
  void walk(const std::string& prefix, const std::function<void(ListedObject)>& visit) override;
  ListedPart list_part(const std::string& prefix, const std::string& from, std::size_t count) override;
  void remove(const std::string& key) override;
  std::optional<std::string> signed_url(const std::string& key, std::chrono::seconds lifetime) const override;

  const std::string& credentials_source() const;
  /// Removes an object that was written as a trial, with its versions. Nothing if the bucket keeps none.
  std::optional<S3Versioning> remove_probe(const std::string& key);

private:
  /// In the order of their keys, for as long as `visit` says to go on.
  void walk_after(const std::string& prefix, const std::string& after, const std::function<bool(ListedObject)>& visit);

  std::shared_ptr<s3::Bucket> bucket_;  ///< Shared with the readers.
};

}  // namespace backlot
