#include "tests/storage/minio.hpp"

#include <thread>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "storage/objects/s3/store.hpp"
#include "tests/support/files.hpp"
#include "tests/support/mock_server.hpp"
#include "workers/group/process.hpp"

namespace backlot::test {
namespace {

class Minio {
public:
  Minio() {
    std::filesystem::create_directories(folder_ / "data/videos");  // A bucket.
    const S3Settings settings = s3_settings(endpoint, "s3://videos");
    const aws::Credentials keys = settings.keyring->get(0);
    server_.emplace(std::vector<std::string>{
        "setpriv", "--pdeathsig", "KILL", "env", "HOME=" + folder_.path().string(), "MINIO_UPDATE=off",
        "MINIO_BROWSER=off", "MINIO_ROOT_USER=" + keys.access_key, "MINIO_ROOT_PASSWORD=" + keys.secret_key, "minio",
        "server", "--quiet", "--address", settings.host(), folder_ / "data"});
    for (int tries = 0;; ++tries) {
      try {
        S3Store{settings}.list("");
        return;
      } catch (const Failure&) {
        if (tries == 100 || !server_->running()) throw;
        std::this_thread::sleep_for(std::chrono::milliseconds{100});
      }
    }
  }

  const std::string endpoint = MockServer{{}}.url();  // A port that was free a moment ago.

private:
  TempDir folder_;
  std::optional<Process> server_;
};

}  // namespace

aws::Environment environment_of(Variables variables) {
  variables.emplace("AWS_EC2_METADATA_DISABLED", "true");
  return [variables = std::move(variables)](const char* name) mutable { return variables[name]; };
}

std::shared_ptr<aws::Keyring> keyring_of(const aws::Credentials& credentials) {
  return std::make_shared<aws::Keyring>(aws::Source{"the test", [credentials] { return credentials; }});
}

S3Settings s3_settings(const std::string& endpoint, const std::string& url) {
  return S3Settings::from(url, environment_of({{"AWS_ENDPOINT_URL", endpoint},
                                               {"AWS_ACCESS_KEY_ID", "tester"},
                                               {"AWS_SECRET_ACCESS_KEY", "made/up+secret"}}));
}

std::optional<S3Settings> fresh_minio_prefix() {
  static const bool installed = Process{{"sh", "-c", "command -v minio >/dev/null"}}.wait().ends_with("status 0");
  if (!installed) {
    fmt::print("skipped: S3 against MinIO. Put minio on the PATH, or install micromamba and run ops/test.\n");
    return std::nullopt;
  }
  static const Minio minio;
  return s3_settings(minio.endpoint, "s3://videos/a prefix/" + random_hex(8));
}

}  // namespace backlot::test
