#include "api/access/redaction.hpp"

#include "scheduler/base/json.hpp"

namespace backlot {

std::string url_shown_to(const ApiKey& viewer, const std::string& url) {
  if (viewer.role != KeyRole::read_only || url.empty()) return url;
  const std::size_t start = url.find_first_not_of('/', url.find(":/") + 1);
  if (start == 0 || start == std::string::npos) return "…";
  const std::string authority = url.substr(start, url.find_first_of("/?#", start) - start);
  return url.substr(0, start) + authority.substr(authority.rfind('@') + 1) + "/…";
}

void hide_links_from(const ApiKey& viewer, Json& video) {
  if (viewer.role != KeyRole::read_only) return;
  video.erase("data");
  video.erase("preview");
  if (!video.contains("formats")) return;
  for (Json& format : video["formats"]) format.erase("url");
}

}  // namespace backlot
