#include <algorithm>
#include <random>

#include "scheduler/base/crypto.hpp"
#include "storage/objects/s3/calls.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

TEST_CASE("MinIO joins a large file's parts, and keeps none of an upload that failed", "[multipart]") {
  auto settings = test::fresh_minio_prefix();
  if (!settings) return;
  std::string bytes(11 << 20, '\0');
  std::ranges::generate(bytes, [random = std::minstd_rand{1}]() mutable { return static_cast<char>(random()); });
  s3::Bucket bucket{*settings};

  settings->part_bytes = 5 << 20;
  S3Store store{*settings};
  const StoredObject stored = store.put_content("a/film.mov", Content{bytes});
  CHECK(stored.bytes == std::ssize(bytes));
  CHECK(stored.sha256 == sha256_hex(bytes));
  CHECK((store.get("a/film.mov") == bytes));
  const s3::Transfer download{bucket, {.key = "a/film.mov"}};
  CHECK_THAT(download.header("etag"), ContainsSubstring("-3"));
  CHECK(download.header("content-type") == "video/quicktime");

  settings->part_bytes = 4 << 20;  // Too small, which shows only when the parts are joined.
  const Error error = test::error_of([&] { S3Store{*settings}.put_content("a/other.mov", Content{bytes}); });
  CHECK_THAT(error.message, ContainsSubstring("EntityTooSmall"));
  CHECK(!store.find("a/other.mov"));
  const std::string uploads =
      s3::call(bucket, {.query = {{"uploads", ""}, {"prefix", settings->prefix + "a/other.mov"}}});
  CHECK_THAT(uploads, ContainsSubstring("<ListMultipartUploadsResult") && !ContainsSubstring("<Upload>"));
}

TEST_CASE("only the part that failed is sent again, and a 200 that holds an error is no success", "[multipart]") {
  std::atomic<bool> has_failed = false;
  const test::MockServer server{[&](const test::MockRequest& request, const test::MockPeer& peer) {
    if (request.target.ends_with("?uploads=")) return peer.reply(200, "<UploadId>u</UploadId>");
    if (request.body == "def" && !has_failed.exchange(true)) return peer.reply(503);
    if (request.method == "PUT") return peer.reply(200, "", "ETag: " + request.body + "\r\n");
    peer.reply(200, "<Error><Code>InternalError</Code></Error>");
  }};
  S3Settings settings = test::s3_settings(server.url(), "s3://bucket/");
  settings.part_bytes = 3;
  const Error error = test::error_of([&] { S3Store{settings}.put_content("a", Content{"abcdefg"}); });
  CHECK(error.code.name() == "store_unavailable");

  const std::vector<test::MockRequest> requests = server.requests();
  std::string sent;
  for (const test::MockRequest& request : requests) sent += request.method == "PUT" ? request.body + ' ' : "";
  CHECK(sent == "abc def def g ");
  CHECK(requests.back().method + ' ' + requests.back().target == "DELETE /bucket/a?uploadId=u");
}

}  // namespace
}  // namespace backlot
