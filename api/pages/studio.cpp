#include <map>

#include "api/pages/routes.hpp"

namespace backlot {

Answer show_studio(const Call& /*call*/) {
  static const std::map<std::string, std::string> files{
#include "studio.inc"
  };
  return http::Response{
      .headers = {{"Content-Type", "text/html; charset=utf-8"},
                  {"Content-Security-Policy",
                   "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
                   "media-src 'self' blob:; connect-src 'self'; frame-ancestors 'none'"}},
      .body = files.at("studio")};
}

}  // namespace backlot
