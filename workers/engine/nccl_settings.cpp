#include "workers/engine/nccl_settings.hpp"

#include <cstdlib>
#include <fstream>

#include <pwd.h>
#include <unistd.h>

namespace backlot::tensor {
namespace {

bool operator_has_set(const std::string& name, const std::vector<std::filesystem::path>& files) {
  if (const char* const value = std::getenv(name.c_str()); value && *value) return true;
  for (const std::filesystem::path& path : files) {
    std::ifstream file{path};
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(name + "=")) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<std::filesystem::path> nccl_files() {
  const std::filesystem::path of_host = "/etc/nccl.conf";
  if (const char* const named = std::getenv("NCCL_CONF_FILE"); named && *named) return {named, of_host};
  if (const passwd* const user = ::getpwuid(::getuid())) {
    return {std::filesystem::path{user->pw_dir} / ".nccl.conf", of_host};
  }
  return {of_host};
}

std::map<std::string, std::string> nccl_defaults(const std::vector<std::filesystem::path>& files) {
  // Sends and receives cannot use NVLS, and setting it up fails or hangs on some hosts. A group is on one host, so it
  // needs no network, and should listen on none.
  std::map<std::string, std::string> defaults{
      {"NCCL_NVLS_ENABLE", "0"}, {"NCCL_SOCKET_IFNAME", "lo"}, {"NCCL_IB_DISABLE", "1"}};
  // NCCL does not start without the network that this names, which may be InfiniBand.
  if (operator_has_set("NCCL_NET", files)) defaults.erase("NCCL_IB_DISABLE");
  std::erase_if(defaults, [&](const auto& setting) { return operator_has_set(setting.first, files); });
  return defaults;
}

}  // namespace backlot::tensor
