// Part of every suite. Whatever a test sets up, neither it nor a process that it starts can ask a real metadata
// service, STS or S3. ops/bench/cluster.py does the same for the tests in Python.

#include <cstdlib>

namespace {

[[gnu::constructor]] void raise_fence() {
  ::setenv("BACKLOT_AWS_HOSTS", "127.0.0.1,videos.localhost", 1);
  ::setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  ::setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  ::setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
}

}  // namespace
