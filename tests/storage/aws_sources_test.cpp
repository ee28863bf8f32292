// Each source of credentials, against a stand-in on loopback. AWS's own addresses are only ever turned into text.

#include <fmt/core.h>

#include "storage/objects/aws/sources.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/storage/minio.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/mock_server.hpp"

namespace backlot {
namespace {

using test::error_of;
using test::MockPeer;
using test::MockRequest;
using test::Variables;

const aws::Credentials issued{"key", "hush", "token", 1'893'456'000};
constexpr const char* issued_json =
    R"({"AccessKeyId": "key", "SecretAccessKey": "hush", "Token": "token", "Expiration": "2030-01-01T00:00:00Z"})";

void answer_as_sts(const MockRequest& /*request*/, const MockPeer& peer) {
  peer.reply(200,
             "<Credentials><AccessKeyId>key</AccessKeyId><SecretAccessKey>hush</SecretAccessKey><SessionToken>token"
             "</SessionToken><Expiration>2030-01-01T00:00:00.000Z</Expiration></Credentials>");
}

/// A home folder and an environment.
struct Account {
  Variables variables;
  test::TempDir home;

  std::string write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories(home / ".aws");
    test::write_file(home / name, content);
    return home / name;
  }
  aws::Environment environment() {
    variables["HOME"] = home.path();
    return test::environment_of(variables);
  }
  aws::Source source() { return aws::choose_source(aws::Config{environment()}); }
  std::string complaint() {
    return error_of([&] { source().fetch(); }).message;
  }
};

TEST_CASE("a web identity shows STS its token as it is at each renewal", "[aws]") {
  const test::MockServer sts{answer_as_sts};
  Account pod{{{"AWS_ENDPOINT_URL_STS", sts.url()}, {"AWS_ROLE_ARN", "arn:aws:iam::1:role/a"}}};
  pod.variables["AWS_WEB_IDENTITY_TOKEN_FILE"] = pod.write("token", "first");
  const aws::Source source = pod.source();
  CHECK(source.fetch() == issued);
  pod.write("token", "se&cond\n");
  source.fetch();
  const MockRequest request = sts.requests().at(1);
  CHECK(request.method + request.target == "POST/");
  CHECK(request.body ==
        "Action=AssumeRoleWithWebIdentity&RoleArn=arn%3Aaws%3Aiam%3A%3A1%3Arole%2Fa&RoleSessionName=backlot&"
        "Version=2011-06-15&WebIdentityToken=se%26cond");
  CHECK(!request.headers.contains("authorization"));
}

TEST_CASE("STS's refusal is told from its outage", "[aws]") {
  const auto [status, code, outcome, advice] = GENERATE(table<int, std::string, std::string, std::string>({
      {403, "AccessDenied", "store_refused", "trust policy"},
      {400, "Throttling", "store_unavailable", "Throttling"},
      {503, "", "store_unavailable", "503"},
      {200, "", "store_refused", "AWS_ENDPOINT_URL_STS"},
  }));
  const test::MockServer sts{
      [status = status, xml = "<Code>" + code + "</Code>"](auto&, const MockPeer& peer) { peer.reply(status, xml); }};
  Account pod{{{"AWS_ENDPOINT_URL", sts.url()}, {"AWS_ROLE_ARN", "a"}}};
  pod.variables["AWS_WEB_IDENTITY_TOKEN_FILE"] = pod.write("token", "hush");
  const Error error = error_of([&] { pod.source().fetch(); });
  CHECK(error.code.name() == outcome);
  CHECK_THAT(error.message, ContainsSubstring(advice) && !ContainsSubstring("hush"));
}

TEST_CASE("a container's agent is shown the token in the file, or else that in the variable", "[aws]") {
  const test::MockServer agent{[](const MockRequest& request, const MockPeer& peer) {
    request.headers.at("authorization") == "stale" ? peer.reply(400, "no such pod") : peer.reply(200, issued_json);
  }};
  Account pod{{{"AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.url("/v1/credentials")},
               {"AWS_CONTAINER_AUTHORIZATION_TOKEN", "stale"}}};
  CHECK_THAT(pod.complaint(), ContainsSubstring("400 (no such pod)"));

  pod.variables["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"] = pod.home / "token";
  const aws::Source source = pod.source();
  CHECK_THAT(pod.complaint(), ContainsSubstring("cannot read the token"));
  for (const char* token : {"first", "second"}) {
    pod.write("token", token);
    CHECK(source.fetch() == issued);
    CHECK(agent.requests().back().headers.at("authorization") == token);
  }
  CHECK(agent.requests().back().target == "/v1/credentials");
  pod.write("token", "a\r\nx-other: b");
  CHECK_THAT(pod.complaint(), ContainsSubstring("line break"));
}

TEST_CASE("an instance's role is asked for with a session's token, and never without", "[aws]") {
  std::atomic<int> token_status = 200;
  std::atomic<bool> has_role = true;
  const test::MockServer service{[&](const MockRequest& request, const MockPeer& peer) {
    const std::string asked = request.method + ' ' + request.target;
    if (asked == "PUT /latest/api/token" && request.headers.contains("x-aws-ec2-metadata-token-ttl-seconds")) {
      return peer.reply(token_status, "session");
    }
    const auto token = request.headers.find("x-aws-ec2-metadata-token");
    if (token == request.headers.end() || token->second != "session") return peer.reply(401);
    if (has_role && asked == "GET /latest/meta-data/iam/security-credentials/") return peer.reply(200, "render\n");
    peer.reply(asked == "GET /latest/meta-data/iam/security-credentials/render" ? 200 : 404, issued_json);
  }};
  Account host{{{"AWS_EC2_METADATA_SERVICE_ENDPOINT", service.url("/")}, {"AWS_EC2_METADATA_DISABLED", "false"}}};
  CHECK(host.source().fetch() == issued);
  has_role = false;
  CHECK_THAT(host.complaint(), ContainsSubstring("attach a role"));

  token_status = 403;
  const int before = service.connections();
  CHECK_THAT(host.complaint(), ContainsSubstring("IMDSv2"));
  host.variables["AWS_EC2_METADATA_DISABLED"] = "True";
  CHECK_THAT(host.complaint(), ContainsSubstring("needs credentials"));
  CHECK(service.connections() == before + 1);
}

TEST_CASE("a profile gives its keys as they are now, its region and its store", "[aws]") {
  Account user{{{"AWS_PROFILE", "render"}}};
  user.write(".aws/config",
             "[default]\nregion = us-west-2\n\n# A comment.\n[ profile  render ] ; Another.\r\nRegion=eu-north-1\r\n"
             "aws_access_key_id = overridden\ns3 =\n  addressing_style = virtual\nservices = near\n"
             "[services near]\ns3 =\n  endpoint_url = https://store.test\n");
  user.write(".aws/credentials", "[render]\naws_access_key_id = a\naws_secret_access_key = b=\n");
  const S3Settings settings = S3Settings::from("s3://videos", user.environment());
  CHECK(settings.origin == "https://videos.store.test");
  CHECK(settings.region == "eu-north-1");
  const aws::Credentials first = settings.keyring->get(1);
  CHECK(first == aws::Credentials{"a", "b="});

  user.write(".aws/credentials", "[render]\naws_access_key_id = c\naws_secret_access_key = d\naws_session_token = e");
  CHECK(settings.keyring->replace(first, 2));
  CHECK(settings.keyring->get(2) == aws::Credentials{"c", "d", "e"});

  user.variables = {{"AWS_ACCESS_KEY_ID", "a"}, {"AWS_SECRET_ACCESS_KEY", "b"}};
  CHECK(S3Settings::from("s3://videos", user.environment()).region == "us-east-1");
}

TEST_CASE("a credential_process is run, and what is wrong with it is said without its output", "[aws]") {
  Account user;
  const auto use = [&](const std::string& command) {
    user.write(".aws/config", "[default]\ncredential_process = " + command);
  };
  const auto give = [&](const std::string& rest) {
    use(fmt::format("cat \"{}\"", user.write("the answer", R"({"Version": 1, "AccessKeyId": "key", )" + rest)));
  };
  give(R"("SecretAccessKey": "hush", "SessionToken": "token", "Expiration": "2030-01-01T02:00:00.5+02:00"})");
  CHECK(user.source().fetch() == issued);
  give(R"("SecretAccessKey": "hush"})");
  CHECK(user.source().fetch() == aws::Credentials{"key", "hush"});

  give(R"("SecretAccessKey": "hush", "Expiration": "soon"})");
  CHECK_THAT(user.complaint(), ContainsSubstring("Expiration"));
  give(R"("SecretAccessKey": "hush)");
  CHECK_THAT(user.complaint(), ContainsSubstring("no JSON object") && !ContainsSubstring("hush"));
  use("exit 3");
  CHECK_THAT(user.complaint(), ContainsSubstring("status 3"));
  use("yes");
  CHECK_THAT(user.complaint(), ContainsSubstring("over 1 MiB"));
}

TEST_CASE("a profile's role is assumed with the credentials of its source, link by link", "[aws]") {
  const test::MockServer sts{answer_as_sts};
  Account user{{{"AWS_ENDPOINT_URL_STS", sts.url()}, {"AWS_REGION", "eu-west-1"}}};
  user.write(".aws/config",
             "[default]\nrole_arn = last\nsource_profile = pod\nexternal_id = x\nduration_seconds = 900\n"
             "role_session_name = me\n[profile pod]\nrole_arn = first\nweb_identity_token_file = " +
                 user.write("token", "t"));
  CHECK(user.source().fetch() == issued);
  REQUIRE(sts.requests().size() == 2);
  CHECK_THAT(sts.requests()[0].body, ContainsSubstring("WithWebIdentity&RoleArn=first"));
  const MockRequest last = sts.requests()[1];
  CHECK(last.body ==
        "Action=AssumeRole&DurationSeconds=900&ExternalId=x&RoleArn=last&RoleSessionName=me&Version=2011-06-15");
  CHECK_THAT(last.headers.at("authorization"), ContainsSubstring("=key/") && ContainsSubstring("/eu-west-1/sts/"));
  CHECK(last.headers.at("x-amz-security-token") == "token");
}

TEST_CASE("MinIO's STS accepts the signature, and its S3 the role's credentials", "[aws]") {
  const auto minio = test::fresh_minio_prefix();
  if (!minio) return;
  const aws::Credentials root = minio->keyring->get(0);
  Account user{{{"AWS_ENDPOINT_URL", minio->origin}}};
  user.write(".aws/config", fmt::format("[default]\nrole_arn = arn:aws:iam::1:role/a\nsource_profile = default\n"
                                        "aws_access_key_id = {}\naws_secret_access_key = {}",
                                        root.access_key, root.secret_key));
  const S3Settings settings = S3Settings::from("s3://videos/" + minio->prefix, user.environment());
  S3Store store{settings};
  store.put("a", "b");
  CHECK(store.get("a") == "b");
  CHECK(settings.keyring->held()->access_key != root.access_key);
}

TEST_CASE("the first source that is set up is chosen", "[aws]") {
  const test::MockServer unasked{answer_as_sts};
  Account all{{{"AWS_ACCESS_KEY_ID", "a"},
               {"AWS_SECRET_ACCESS_KEY", "b"},
               {"AWS_ENDPOINT_URL", unasked.url()},
               {"AWS_WEB_IDENTITY_TOKEN_FILE", "token"},
               {"AWS_ROLE_ARN", "r"},
               {"AWS_CONTAINER_CREDENTIALS_FULL_URI", unasked.url()},
               {"AWS_EC2_METADATA_SERVICE_ENDPOINT", unasked.url()},
               {"AWS_EC2_METADATA_DISABLED", "false"}}};
  all.write(".aws/config", "[default]\nrole_arn = p\ncredential_source = EcsContainer");
  CHECK(all.source().name == "AWS_ACCESS_KEY_ID");
  all.variables["AWS_ACCESS_KEY_ID"] = all.variables["AWS_SECRET_ACCESS_KEY"] = "";
  CHECK(all.source().name == "the role p, by way of the container's role");
  all.write(".aws/config", "[default]\naws_access_key_id = a");
  CHECK(all.source().name == "the role r, by web identity");
  all.variables.erase("AWS_WEB_IDENTITY_TOKEN_FILE");
  CHECK(all.source().name == "the profile 'default'");
  all.write(".aws/config", "[default]\nregion = eu-west-1");
  CHECK(all.source().name == "the container's role");
  all.variables.erase("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  CHECK(all.source().name.starts_with("the instance's role"));
  CHECK(unasked.connections() == 0);
}

TEST_CASE("settings that cannot work are refused before any request", "[aws]") {
  const auto [variables, config, remedy] = GENERATE(table<Variables, std::string, std::string>({
      {{}, "", "needs credentials"},
      {{{"AWS_PROFILE", "typo"}}, "[default]", "'typo'"},
      {{{"AWS_WEB_IDENTITY_TOKEN_FILE", "token"}}, "", "AWS_ROLE_ARN"},
      {{{"AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1.invalid/"}}, "", "loopback"},
      {{}, "[default]\nhush", "line 2"},
      {{}, "[default]\nsso_session = a", "export-credentials"},
      {{}, "[default]\nrole_arn = a\nsource_profile = b\nmfa_serial = c", "mfa_serial"},
      {{}, "[default]\nrole_arn = a", "source_profile"},
      {{}, "[default]\nrole_arn = a\nsource_profile = b", "'b', which has none"},
      {{}, "[default]\nrole_arn = a\ncredential_source = Moon", "EcsContainer"},
      {{}, "[default]\nrole_arn = a\nsource_profile = b\n[profile b]\nrole_arn = c\nsource_profile = default", "back"},
  }));
  Account user{variables};
  user.write(".aws/config", config);
  const Error error = error_of([&] { user.source(); });
  CHECK(error.code.name() == "invalid_option");
  CHECK_THAT(error.message, ContainsSubstring(remedy) && !ContainsSubstring("hush"));
}

}  // namespace
}  // namespace backlot
