// One contract for both stores.

#include <future>
#include <random>
#include <set>

#include "api/outbound/outbound.hpp"
#include "scheduler/base/crypto.hpp"
#include "storage/objects/folder_store.hpp"
#include "storage/objects/s3/store.hpp"
#include "storage/objects/s3/transfer.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using test::error_of;

std::string noise(std::size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, std::minstd_rand{size});
  return bytes;
}

std::string read_from(ObjectStore& store, const std::string& key, std::int64_t offset) {
  const auto reader = store.open(key, offset);
  std::string bytes;
  std::array<char, 5000> room;
  while (const std::size_t count = reader->read(room)) bytes.append(room.data(), count);
  return bytes;
}

std::set<std::string> keys_under(ObjectStore& store, const std::string& prefix) {
  std::set<std::string> keys;
  for (const ListedObject& object : store.list(prefix)) keys.insert(object.key);
  return keys;
}

TEST_CASE("an object store keeps its contract") {
  const std::string kind = GENERATE("folder", "s3");
  CAPTURE(kind);
  const test::TempDir folder;
  const auto settings = kind == "s3" ? test::fresh_minio_prefix() : std::nullopt;
  if (kind == "s3" && !settings) return;
  const std::unique_ptr<ObjectStore> owner =
      settings ? std::make_unique<S3Store>(*settings) : open_object_store(folder / "store");
  ObjectStore& store = *owner;

  SECTION("what was put comes back, from any offset, with its size and checksum") {
    for (const std::size_t size : {0, 1, 3'000'000}) {
      const std::string bytes = noise(size);
      test::write_file(folder / "file", bytes);
      for (const StoredObject& stored : {store.put("a/bytes", bytes), store.put_file("a/file", folder / "file")}) {
        CHECK(stored.bytes == std::ssize(bytes));
        CHECK(stored.sha256 == sha256_hex(bytes));
        for (const std::size_t offset : {std::size_t{0}, size / 3, size}) {
          CHECK((read_from(store, stored.key, offset) == bytes.substr(offset)));
        }
      }
    }
  }
  SECTION("a listing in parts has every folder once, and whole") {
    std::multiset<std::string> keys;
    for (const std::string job : {"a", "a-b", "ab", "b", "c"}) {
      for (const char* name : {"/1", "/2"}) store.put(*keys.insert("jobs/" + job + name), "");
    }
    std::multiset<std::string> listed;
    std::vector<std::size_t> sizes;
    ListedPart part;
    do {
      part = list_part(store, "jobs/", part.next, 2);
      sizes.push_back(part.objects.size());
      for (const ListedObject& object : part.objects) listed.insert(object.key);
    } while (!part.next.empty());
    CHECK(listed == keys);
    CHECK(sizes == std::vector<std::size_t>{4, 4, 2});
  }
  SECTION("what is missing says so, and may be removed") {
    CHECK(error_of([&] { store.open("a/none", 0); }).code.name() == "object_missing");
    CHECK(error_of([&] { store.put_file("a/none", folder / "none"); }).blame == Blame::dependency);
    CHECK_NOTHROW(store.remove("a/none"));
    CHECK(store.list("a/").empty());
  }
  SECTION("a listing has the keys under its prefix, whatever their characters, and when they were written") {
    const std::set<std::string> keys{"jobs/1/a", "jobs/1/deep/b", "jobs/1/c d+e&f=<'\xC3\xA9'>%20"};
    for (const std::string& key : keys) store.put(key, key);
    store.put("jobs/10/a", "");
    CHECK(keys_under(store, "jobs/1/") == keys);
    for (const ListedObject& object : store.list("jobs/1/")) {
      CHECK(store.get(object.key) == object.key);
      CHECK(std::abs(object.modified / 1000 - std::time(nullptr)) < 300);
    }
    for (const std::string& key : keys) {
      if (key != "jobs/1/a") store.remove(key);
    }
    CHECK(keys_under(store, "jobs/") == std::set<std::string>{"jobs/1/a", "jobs/10/a"});
  }
  SECTION("a reader sees one whole version while others are written") {
    const std::array versions{noise(400'000), noise(500'000)};
    store.put("a/key", versions[0]);
    auto writer = std::async(std::launch::async, [&] {
      for (int i = 1; i < 10; ++i) store.put("a/key", versions[i % 2]);
    });
    do {
      CHECK(std::ranges::count(versions, store.get("a/key")) == 1);
    } while (writer.wait_for(0s) != std::future_status::ready);
    writer.get();
  }
  SECTION("a download that is dropped half way does not disturb the next") {
    store.put("a/large", noise(3'000'000));
    store.put("a/small", "small");
    std::array<char, 10> room;
    CHECK(store.open("a/large", 0)->read(room) > 0);
    CHECK(store.get("a/small") == "small");
  }
}

TEST_CASE("MinIO honours a presigned URL, and refuses a wrong secret, bucket or checksum") {
  const auto settings = test::fresh_minio_prefix();
  if (!settings) return;
  S3Store store{*settings};
  store.put("a/clip.mp4", "video");
  std::string url = store.signed_url("a/clip.mp4", 1000h).value();
  const OutboundReply reply = send({.url = url}, {.allow_private = true});
  CHECK(reply.body == "video");
  CHECK(reply.headers.at("content-type") == "video/mp4");
  CHECK(send({.url = url.replace(url.find("clip"), 4, "else")}, {.allow_private = true}).status == 403);

  S3Settings wrong = *settings;
  wrong.keyring = test::keyring_of({"tester", "another secret"});
  const Error error = error_of([&] { S3Store{wrong}.put("a/b", "c"); });
  CHECK((error.blame == Blame::dependency && error.code.name() == "store_refused"));
  CHECK_THAT(error.message, ContainsSubstring("SignatureDoesNotMatch"));
  wrong = *settings;
  wrong.bucket_path = "/no-such-bucket";
  CHECK(error_of([&] { S3Store{wrong}.get("a/b"); }).code.name() == "store_refused");

  s3::Bucket bucket{*settings};
  const s3::Body damaged{1, sha256_hex("a"),
                         [](auto, std::span<char> room) { return std::string{"b"}.copy(room.data(), 1); }};
  CHECK(s3::Transfer{bucket, {.method = "PUT", .key = "a/damaged"}, &damaged}.status() == 400);
}

}  // namespace
}  // namespace backlot
