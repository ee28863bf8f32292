#include "storage/objects/s3/store.hpp"

#include <algorithm>
#include <random>
#include <thread>

#include <fcntl.h>
#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/descriptor.hpp"
#include "storage/objects/s3/transfer.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using s3::Bucket;
using s3::Request;
using s3::Transfer;

constexpr int max_tries = 4;
constexpr std::size_t max_xml_bytes = 8 << 20;

/// Removes and returns what is inside the next such element. S3's XML is flat enough to need no parser.
std::optional<std::string_view> take_element(std::string_view& xml, std::string_view name) {
  const std::size_t start = xml.find(fmt::format("<{}>", name));
  const std::size_t end = xml.find(fmt::format("</{}>", name), start);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view inside = xml.substr(start, end - start).substr(name.size() + 2);
  xml.remove_prefix(end);
  return inside;
}

std::string text_of(std::string_view xml, std::string_view name) {
  constexpr std::pair<std::string_view, char> entities[] = {
      {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}, {"&quot;", '"'}, {"&#34;", '"'}, {"&apos;", '\''}, {"&#39;", '\''}};
  std::string text;
  for (std::string_view rest = take_element(xml, name).value_or(""); !rest.empty();) {
    const auto* const entity =
        std::ranges::find_if(entities, [&](auto& known) { return rest.starts_with(known.first); });
    text += entity == std::end(entities) ? rest.front() : entity->second;
    rest.remove_prefix(entity == std::end(entities) ? 1 : entity->first.size());
  }
  return text;
}

Instant instant_of(const std::string& iso) {
  std::tm parts{};
  if (::strptime(iso.c_str(), "%Y-%m-%dT%H:%M:%S", &parts)) return Instant{1000} * ::timegm(&parts);
  throw Failure{Blame::dependency, errc::store_refused, fmt::format("the store lists a time as '{}'", iso)};
}

std::string read_xml(Transfer& transfer) {
  std::string xml;
  std::array<char, 16 * 1024> room;
  while (const std::size_t count = xml.size() < max_xml_bytes ? transfer.read(room) : 0) xml.append(room.data(), count);
  return xml;
}

void check_status(const Bucket& bucket, const Request& request, Transfer& transfer) {
  const long status = transfer.status();
  if (status / 100 == 2) return;
  const std::string xml = read_xml(transfer);
  const std::string code = text_of(xml, "Code");
  const S3Settings& settings = bucket.settings();
  std::string message = fmt::format("{} {} was answered with {} {} ({:.200})", request.method,
                                    s3::url_of(settings, {.key = request.key}), status, code, text_of(xml, "Message"));
  if (code == "NoSuchKey") throw Failure{Blame::dependency, errc::object_missing, message};

  // These are 400s, but they tell of a body that was slow or was damaged on its way.
  constexpr std::array passing{"RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentSHA256Mismatch"};
  if ((status >= 500 && status != 501) || status == 408 || status == 409 || status == 429 ||
      std::ranges::count(passing, code) > 0) {
    throw Failure{Blame::dependency, errc::store_unavailable, message};
  }
  const std::string region = transfer.header("x-amz-bucket-region");
  message += region.empty() || region == settings.region
                 ? "; check the bucket's name and policy, and the AWS_* variables"
                 : fmt::format("; the bucket is in another region, so set AWS_REGION={}", region);
  throw Failure{Blame::dependency, errc::store_refused, message};
}

/// Rides out a hiccup. An outage is the caller's to wait for, since only it knows how long it may.
template <class Action>
auto retrying(const Bucket& bucket, Action action) {
  const auto deadline = std::chrono::steady_clock::now() + 2 * bucket.settings().stall;
  for (int tries = 1;; ++tries) {
    try {
      return action();
    } catch (const Failure& failure) {
      const bool has_time = tries < max_tries && std::chrono::steady_clock::now() < deadline;
      if (failure.error().code != errc::store_unavailable || !has_time) throw;
    }
    std::this_thread::sleep_for((25ms + 1ms * (std::random_device{}() % 25)) * (1 << tries));
  }
}

/// Makes a request, which must be safe to repeat, and returns its reply's body.
std::string call(Bucket& bucket, const Request& request, const s3::Body* body = nullptr) {
  return retrying(bucket, [&] {
    Transfer transfer{bucket, request, body};
    check_status(bucket, request, transfer);
    return read_xml(transfer);
  });
}

StoredObject upload(Bucket& bucket, const std::string& key, const s3::Body& body) {
  const char* const type = key.ends_with(".mp4") ? "video/mp4" : "application/octet-stream";
  call(bucket, {.method = "PUT", .key = key, .headers = {{"content-type", type}}}, &body);
  return {key, body.bytes, body.sha256};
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
  const auto read = [bytes](std::int64_t offset, std::span<char> room) {
    return bytes.copy(room.data(), room.size(), offset);
  };
  return upload(*bucket_, key, {std::ssize(bytes), sha256_hex(bytes), read});
}

StoredObject S3Store::put_content(const std::string& key, const Content& content) {
  s3::Body body{.read = [&](std::int64_t offset, std::span<char> room) {
    return content.read(offset, std::ssize(room)).copy(room.data(), room.size());
  }};
  body.bytes = content.size();
  body.sha256 = content.sha256();
  return upload(*bucket_, key, body);
}

std::unique_ptr<ObjectReader> S3Store::open(const std::string& key, std::int64_t offset) {
  return std::make_unique<Download>(bucket_, key, offset);
}

std::vector<ListedObject> S3Store::list(const std::string& prefix) {
  const std::string& root = bucket_->settings().prefix;
  Request request{.query = {{"list-type", "2"}, {"prefix", root + prefix}}};
  std::vector<ListedObject> objects;
  while (true) {
    const std::string page = call(*bucket_, request);
    if (page.find("<ListBucketResult") == std::string::npos) {
      throw Failure{Blame::dependency, errc::store_refused,
                    fmt::format("{} does not answer as S3 does; check AWS_ENDPOINT_URL", bucket_->settings().origin)};
    }
    for (std::string_view rest = page; const auto entry = take_element(rest, "Contents");) {
      const std::string key = text_of(*entry, "Key");
      if (!key.starts_with(root) || key.ends_with('/')) continue;  // Consoles make such keys to show folders.
      objects.push_back({key.substr(root.size()), instant_of(text_of(*entry, "LastModified"))});
    }
    const std::string next = text_of(page, "NextContinuationToken");
    if (next.empty()) return objects;
    request.query["continuation-token"] = next;
  }
}

void S3Store::remove(const std::string& key) {
  try {
    call(*bucket_, {.method = "DELETE", .key = key});
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
  }
}

std::optional<std::string> S3Store::signed_url(const std::string& key, std::chrono::seconds lifetime) const {
  constexpr std::chrono::seconds longest = 7 * 24h;  // S3's own limit.
  return s3::presigned_url(bucket_->settings(), key, std::clamp(lifetime, 1s, longest), std::time(nullptr));
}

}  // namespace backlot
