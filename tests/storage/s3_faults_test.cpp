// S3 against a scripted server on loopback. Settings for AWS itself are only ever turned into text.

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "storage/objects/s3/signing.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

using namespace std::chrono_literals;
using test::error_of;
using test::MockPeer;
using Step = std::function<void(const MockPeer&)>;

Step answer(int status, const std::string& body = {}, const std::string& headers = {}) {
  return [=](const MockPeer& peer) { peer.reply(status, body, headers); };
}

Step complain(int status, const std::string& code, const std::string& headers = {}) {
  return answer(status, "<Error><Code>" + code + "</Code><Message>No.</Message></Error>", headers);
}

/// A store whose server takes these steps in turn, and then repeats the last.
struct Scripted {
  std::vector<Step> steps;
  std::chrono::milliseconds stall = 30s;
  std::atomic<std::size_t> taken = 0;
  test::MockServer server{[this](auto&, const MockPeer& peer) { steps[std::min(taken++, steps.size() - 1)](peer); }};
  S3Store store{[this] {
    S3Settings settings = test::s3_settings(server.url(), "s3://bucket/root/");
    settings.stall = stall;
    settings.keyring = test::keyring_of({"tester", "secret", "session"});
    return settings;
  }()};
};

TEST_CASE("an upload is sent again, whole, after a fault that may pass") {
  const auto [name, fault] = GENERATE(table<std::string, Step>({
      {"5xx", complain(500, "InternalError")},
      {"throttle", complain(503, "SlowDown")},
      {"429", answer(429)},
      {"damaged on the way", complain(400, "XAmzContentSHA256Mismatch")},
      {"stall", &MockPeer::stall},
      {"reset", &MockPeer::reset},
      {"stored, reply lost", [](const MockPeer&) {}},
  }));
  CAPTURE(name);
  Scripted s3{.steps = {fault, answer(200)}, .stall = name == "stall" ? 1s : 30s};
  const std::string bytes(300'000, 'v');
  CHECK(s3.store.put("a/b", bytes).sha256 == sha256_hex(bytes));
  REQUIRE(s3.server.requests().size() == 2);
  for (const test::MockRequest& request : s3.server.requests()) {
    CHECK(request.target == "/bucket/root/a/b");
    CHECK((request.body == bytes));
    CHECK(request.headers.at("x-amz-content-sha256") == sha256_hex(bytes));
    CHECK(request.headers.at("x-amz-security-token") == "session");
  }
}

TEST_CASE("an outage is reported after a few tries, and a refusal at once") {
  const auto [step, code, advice, tries] = GENERATE(table<Step, std::string, std::string, int>({
      {complain(503, "SlowDown"), "store_unavailable", "503 SlowDown", 4},
      {complain(403, "AccessDenied"), "store_refused", "403 AccessDenied", 1},
      {complain(301, "PermanentRedirect", "x-amz-bucket-region: eu-west-1\r\n"), "store_refused",
       "AWS_REGION=eu-west-1", 1},
      {answer(200, "<html>"), "store_refused", "AWS_ENDPOINT_URL", 1},
      {complain(403, "RequestTimeTooSkewed"), "store_refused", "clock", 1},
      {complain(400, "ExpiredToken"), "store_refused", "credentials from the test have expired", 1},
      {complain(400, "KMS.DisabledException"), "store_refused", "kms:GenerateDataKey", 1},
      {answer(403, "<Message>not authorized to perform: kms:Decrypt</Message>"), "store_refused", "with KMS", 1},
  }));
  Scripted s3{{step}};
  const Error error = error_of([&] { s3.store.list("a/"); });
  CHECK((error.blame == Blame::dependency && error.code.name() == code));
  CHECK_THAT(error.message, ContainsSubstring(advice));
  CHECK(s3.server.connections() == tries);
}

TEST_CASE("an upload has the MD5 that Object Lock asks for") {
  Scripted s3{{answer(200)}};
  s3.store.put("a", "abc");
  s3.store.put_content("a", Content{"abc"});
  for (const int index : {0, 1}) {
    CHECK(s3.server.requests().at(index).headers.at("content-md5") == "kAFQmDzST7DWlj99KOF/cg==");
  }
}

TEST_CASE("a request whose token has expired early is made again with a new one") {
  const test::MockServer server{[](const test::MockRequest& request, const MockPeer& peer) {
    (request.headers.at("x-amz-security-token") == "1" ? complain(400, "ExpiredToken") : answer(200, "bytes"))(peer);
  }};
  S3Settings settings = test::s3_settings(server.url(), "s3://bucket");
  int issued = 0;
  settings.keyring =
      std::make_shared<aws::Keyring>(aws::Source{"a role", [&] {
                                                   return aws::Credentials{"a", "b", std::to_string(++issued)};
                                                 }});
  settings.keyring->get(0);
  CHECK(S3Store{settings}.get("a") == "bytes");
}

TEST_CASE("no URL is signed for longer than its credentials last") {
  const test::MockServer server{[](auto&, const MockPeer& peer) { peer.reply(200); }};
  const auto signs = [&](const aws::Credentials& credentials, std::chrono::seconds lifetime) {
    S3Settings settings = test::s3_settings(server.url(), "s3://bucket");
    settings.keyring = test::keyring_of(credentials);
    S3Store store{settings};
    CHECK(!store.signed_url("a", lifetime));  // It fetches no credentials.
    store.put("a", "");
    return store.signed_url("a", lifetime).has_value();
  };
  const std::time_t in_an_hour = std::time(nullptr) + 3600;
  CHECK(signs({"a", "b"}, 168h));
  CHECK(signs({"a", "b", "c", in_an_hour}, 30min));
  CHECK(!signs({"a", "b", "c", in_an_hour}, 61min));
  CHECK(signs({"a", "b", "c"}, 5min));
  CHECK(!signs({"a", "b", "c"}, 1h));
}

TEST_CASE("a download that breaks goes on from where it was, in the same version") {
  const Step half = [](const MockPeer& peer) {
    peer.write("HTTP/1.1 200 OK\r\nETag: \"1\"\r\nContent-Length: 6\r\n\r\nabc");
  };
  Scripted s3{{half, complain(500, "InternalError"), answer(206, "def")}};
  CHECK(s3.store.get("a/b") == "abcdef");
  CHECK(s3.server.requests().at(2).headers.at("range") == "bytes=3-");
  CHECK(s3.server.requests().at(2).headers.at("if-match") == "\"1\"");

  Scripted ignoring_ranges{{half}};
  CHECK(error_of([&] { ignoring_ranges.store.get("a/b"); }).code.name() == "store_refused");
}

TEST_CASE("a download takes no more from the server than its reader has asked for") {
  std::atomic<std::int64_t> mebibytes = 0;
  {
    Scripted s3{{[&](const MockPeer& peer) {
      peer.write("HTTP/1.1 200 OK\r\nContent-Length: 1073741824\r\n\r\n");
      while (mebibytes < 1024 && peer.write(std::string(1 << 20, 'v'))) ++mebibytes;
    }}};
    const auto reader = s3.store.open("a/b", 0);
    std::array<char, 1000> room;
    for (int i = 0; i < 2000; ++i) CHECK(reader->read(room) > 0);
  }
  CHECK(mebibytes < 64);  // What the sockets' buffers hold.
}

TEST_CASE("a listing goes through every page") {
  const auto page = [](const std::string& key, const std::string& rest) {
    return answer(200,
                  fmt::format("<ListBucketResult><Contents><Key>root/{}</Key><LastModified>2013-05-24T00:00:01.000Z"
                              "</LastModified></Contents>{}</ListBucketResult>",
                              key, rest));
  };
  Scripted s3{{page("a/", "<NextContinuationToken>1</NextContinuationToken>"),
               page("a/1", "<NextContinuationToken>2/+=</NextContinuationToken>"), page("a/&amp;", "")}};
  const std::vector<ListedObject> objects = s3.store.list("a/");
  REQUIRE(objects.size() == 2);
  CHECK(objects[1].key == "a/&");
  CHECK(objects[1].modified == 1'369'353'601'000);
  CHECK(s3.server.requests().at(2).target == "/bucket/?continuation-token=2%2F%2B%3D&list-type=2&prefix=root%2Fa%2F");
}

TEST_CASE("the AWS variables decide a bucket's address") {
  std::map<std::string, std::string> variables{{"AWS_ACCESS_KEY_ID", "a"}, {"AWS_DEFAULT_REGION", "eu-west-1"}};
  const auto address = [&](const std::string& url) {
    return s3::url_of(S3Settings::from(url, test::environment_of(variables)), {.key = "k"});
  };
  CHECK_THAT(error_of([&] { address("s3://videos"); }).message, ContainsSubstring("AWS_SECRET_ACCESS_KEY"));
  variables["AWS_SECRET_ACCESS_KEY"] = "b";
  CHECK(address("s3://videos") == "https://videos.s3.eu-west-1.amazonaws.com/k");
  CHECK(address("s3://my.videos/a/b/") == "https://s3.eu-west-1.amazonaws.com/my.videos/a/b/k");
  variables["AWS_REGION"] = "cn-north-1";
  CHECK(address("s3://videos") == "https://videos.s3.cn-north-1.amazonaws.com.cn/k");
  CHECK(aws::Config{test::environment_of(variables)}.usual_host(aws::Service::sts) ==
        "sts.cn-north-1.amazonaws.com.cn");
  variables["AWS_S3_ADDRESSING_STYLE"] = "path";
  CHECK(address("s3://videos") == "https://s3.cn-north-1.amazonaws.com.cn/videos/k");
  variables["AWS_S3_ADDRESSING_STYLE"] = "virtual";
  variables["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9000";
  CHECK_THAT(error_of([&] { address("s3://videos"); }).message, ContainsSubstring("not an address"));
  variables["AWS_ENDPOINT_URL"] = "https://store.test:443/";
  CHECK(address("s3://videos/a") == "https://videos.store.test/a/k");
  variables["AWS_S3_ADDRESSING_STYLE"] = "host";
  CHECK_THAT(error_of([&] { address("s3://videos"); }).message, ContainsSubstring("auto, path or virtual"));
  variables.erase("AWS_S3_ADDRESSING_STYLE");
  CHECK(address("s3://videos/a") == "https://store.test/videos/a/k");
  for (const char* url : {"s3://", "s3://key:secret@videos"})
    CHECK(error_of([&] { address(url); }).code.name() == "invalid_option");
  variables["AWS_ENDPOINT_URL_S3"] = "store.test";
  CHECK(error_of([&] { address("s3://videos"); }).code.name() == "invalid_option");
}

TEST_CASE("a presigned URL has the signature of the example in AWS's documentation") {
  const S3Settings example{.origin = "https://examplebucket.s3.amazonaws.com", .region = "us-east-1"};
  const aws::Credentials keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  CHECK(s3::presigned_url(example, keys, "test.txt", 24h, 1'369'353'600)
            .ends_with("&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"));
}

}  // namespace
}  // namespace backlot
