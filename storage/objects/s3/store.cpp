#include "storage/objects/s3/store.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/core.h>

#include "scheduler/base/descriptor.hpp"
#include "storage/objects/object_names.hpp"
#include "storage/objects/s3/calls.hpp"
#include "storage/objects/s3/multipart.hpp"
#include "storage/objects/s3/versions.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using s3::Bucket;
using s3::Request;
using s3::take_element;
using s3::text_of;
using s3::Transfer;

Instant instant_of(const std::string& iso) {
  if (const auto time = aws::parse_time(iso)) return Instant{1000} * *time;
  throw Failure{Blame::dependency, errc::store_refused, fmt::format("the store lists a time as '{}'", iso)};
}

s3::Request upload_of(const std::string& key) {
  constexpr std::pair<const char*, const char*> types[] = {
      {".mp4", "video/mp4"}, {".mov", "video/quicktime"}, {".webm", "video/webm"}, {".wav", "audio/wav"}};
  s3::Request request{.method = "PUT", .key = key, .headers = {{"content-type", "application/octet-stream"}}};
  for (const auto& [extension, type] : types) {
    if (key.ends_with(extension)) request.headers["content-type"] = type;
  }
  return request;
}

/// A worker writes a probe to learn whether the store works again.
bool is_temporary(const std::string& key) {
  const std::optional<OwnObject> own = recognise(key);
  return own ? own->kind == ObjectKind::temporary : key.starts_with("probe-");
}

class Download : public ObjectReader {
public:
  Download(std::shared_ptr<Bucket> bucket, const std::string& key, std::int64_t offset)
      : bucket_{std::move(bucket)}, request_{.key = key}, offset_{offset} {
    retrying(*bucket_, [this] { connect(); });
  }

  std::size_t read(std::span<char> buffer) override {
    const std::size_t count = retrying(*bucket_, [&]() -> std::size_t {
      if (broken_) connect();
      broken_ = true;
      const std::size_t got = past_the_end_ ? 0 : transfer_->read(buffer);
      broken_ = false;
      return got;
    });
    offset_ += static_cast<std::int64_t>(count);
    return count;
  }

private:
  void connect() {
    if (offset_ > 0) request_.headers["range"] = fmt::format("bytes={}-", offset_);
    transfer_.emplace(*bucket_, request_);
    past_the_end_ = transfer_->status() == 416;
    if (past_the_end_) return;
    check_status(*bucket_, request_, *transfer_);
    if (offset_ > 0 && transfer_->status() != 206) {
      throw Failure{Blame::dependency, errc::store_refused, "the store ignores the Range header"};
    }
    // Should this download break, it must not go on in another version of the object.
    if (const std::string version = transfer_->header("etag"); !version.empty()) request_.headers["if-match"] = version;
  }

  std::shared_ptr<Bucket> bucket_;
  Request request_;
  std::int64_t offset_;
  std::optional<Transfer> transfer_;
  bool broken_ = false;
  bool past_the_end_ = false;
};

}  // namespace

S3Store::S3Store(S3Settings settings) : bucket_{std::make_shared<Bucket>(std::move(settings))} {}

StoredObject S3Store::put(const std::string& key, std::string_view bytes) {
  const s3::Body body = s3::body_of(bytes);
  call(*bucket_, upload_of(key), &body);
  return {key, body.bytes, body.sha256};
}

StoredObject S3Store::put_content(const std::string& key, const Content& content) {
  if (content.size() > bucket_->settings().part_bytes) {
    s3::upload_in_parts(*bucket_, upload_of(key), content);
    return {key, content.size(), content.sha256()};
  }
  const s3::Body body = s3::body_of(content);
  call(*bucket_, upload_of(key), &body);
  return {key, body.bytes, body.sha256};
}

std::unique_ptr<ObjectReader> S3Store::open(const std::string& key, std::int64_t offset) {
  return std::make_unique<Download>(bucket_, key, offset);
}

void S3Store::walk(const std::string& prefix, const std::function<void(ListedObject)>& visit) {
  walk_after(prefix, "", [&](ListedObject object) {
    visit(std::move(object));
    return true;
  });
}

ListedPart S3Store::list_part(const std::string& prefix, const std::string& from, std::size_t count) {
  ListedPart part;
  std::string folder;
  walk_after(prefix, from, [&](ListedObject object) {
    const std::string its_folder = object.key.substr(0, object.key.find('/', prefix.size()));
    if (std::exchange(folder, its_folder) != its_folder && count-- == 0) {
      part.next = part.objects.back().key;
      return false;
    }
    part.objects.push_back(std::move(object));
    return true;
  });
  return part;
}

void S3Store::walk_after(const std::string& prefix, const std::string& after,
                         const std::function<bool(ListedObject)>& visit) {
  const std::string& root = bucket_->settings().prefix;
  Request request{.query = {{"list-type", "2"}, {"prefix", root + prefix}}};
  if (!after.empty()) request.query["start-after"] = root + after;
  while (true) {
    const std::string page = call(*bucket_, request);
    if (page.find("<ListBucketResult") == std::string::npos) {
      throw Failure{Blame::dependency, errc::store_refused,
                    fmt::format("{} does not answer as S3 does; check AWS_ENDPOINT_URL", bucket_->settings().origin)};
    }
    for (std::string_view rest = page; const auto entry = take_element(rest, "Contents");) {
      const std::string key = text_of(*entry, "Key");
      if (!key.starts_with(root) || key.ends_with('/')) continue;  // Consoles make such keys to show folders.
      if (!visit({key.substr(root.size()), instant_of(text_of(*entry, "LastModified"))})) return;
    }
    const std::string next = text_of(page, "NextContinuationToken");
    if (next.empty()) return;
    request.query["continuation-token"] = next;
  }
}

void S3Store::remove(const std::string& key) {
  if (s3::remove_or_hide(*bucket_, key) == s3::Removal::gone) return;
  // Versioning is there to undo the loss of a video, but nobody wants to pay for old resume points.
  if (!is_temporary(key)) return;
  try {
    s3::remove_versions(*bucket_, key);
  } catch (const Failure& failure) {  // A policy or a lock may forbid it, which the doctor reports.
    if (failure.error().code != errc::store_refused) throw;
  }
}

std::optional<std::string> S3Store::signed_url(const std::string& key, std::chrono::seconds lifetime) const {
  constexpr std::chrono::seconds longest = 7 * 24h;         // S3's own limit.
  constexpr std::chrono::seconds shortest_session = 15min;  // Of STS, for a token that does not say when it ends.
  const std::optional<aws::Credentials> credentials = bucket_->settings().keyring->held();
  if (!credentials) return std::nullopt;
  const std::time_t now = std::time(nullptr);
  const std::chrono::seconds left = credentials->expires                 ? 1s * (*credentials->expires - now)
                                    : credentials->session_token.empty() ? longest
                                                                         : shortest_session;
  lifetime = std::clamp(lifetime, 1s, longest);
  if (lifetime > left) return std::nullopt;
  return s3::presigned_url(bucket_->settings(), *credentials, key, lifetime, now);
}

const std::string& S3Store::credentials_source() const { return bucket_->settings().keyring->source_name(); }

std::optional<S3Versioning> S3Store::remove_probe(const std::string& key) {
  if (s3::remove_or_hide(*bucket_, key) == s3::Removal::gone) return std::nullopt;
  S3Versioning versioning;
  try {
    s3::remove_versions(*bucket_, key);
  } catch (const Failure& failure) {
    versioning.why_versions_stay = failure.what();
  }
  try {
    versioning.has_expiry_rule = s3::expires_old_versions(*bucket_);
  } catch (const Failure&) {
    versioning.has_expiry_rule = std::nullopt;
  }
  return versioning;
}

}  // namespace backlot
