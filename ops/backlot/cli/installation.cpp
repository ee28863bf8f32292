#include "ops/backlot/cli/installation.hpp"

#include <cstdlib>

#include "workers/group/process.hpp"

namespace backlot {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value ? value : "";
}

std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator{folder, ignored}, fs::directory_iterator{}};
}

bool is_libtorch(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "lib/libtorch_cpu.so", ignored);
}

fs::path other_libtorch() {
  if (std::string root = variable("TORCH_ROOT"); !root.empty()) return root;
  const std::string cache = variable("XDG_CACHE_HOME");
  for (const fs::path& python : entries((cache.empty() ? variable("HOME") + "/.cache" : cache) + "/backlot/venv/lib")) {
    if (is_libtorch(python / "site-packages/torch")) return python / "site-packages/torch";
  }
  return {};
}

}  // namespace

void lend_libtorch() {
  const fs::path libraries = program_folder().parent_path() / "lib/backlot";
  if (std::error_code ignored; !fs::exists(libraries, ignored) || is_libtorch(libraries / "torch")) return;
  const fs::path torch = other_libtorch();
  if (torch.empty()) return;

  std::string path = torch / "lib";
  for (const fs::path& wheel : entries(torch / "../nvidia")) path += ":" + (wheel / "lib").string();
  if (const std::string before = variable("LD_LIBRARY_PATH"); !before.empty()) path += ":" + before;
  ::setenv("LD_LIBRARY_PATH", path.c_str(), 1);
}

}  // namespace backlot
