#include <filesystem>

#include "api/admin/routes.hpp"

namespace backlot {

Answer show_console(const Call& call) {
  static const std::map<std::string, std::string> files{
#include "console.inc"
  };
  static const std::map<std::string, std::string> types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};

  const std::filesystem::path name = call.id.empty() ? "index.html" : call.id;
  const auto file = files.find(name.stem());
  const auto type = types.find(name.extension());
  if (file == files.end() || type == types.end()) {
    throw Failure{Blame::request, errc::not_found, "The console has no such file."};
  }
  return http::Response{.headers = {{"Content-Type", type->second + "; charset=utf-8"},
                                    {"Cache-Control", "no-cache"},
                                    {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'"},
                                    {"X-Content-Type-Options", "nosniff"}},
                        .body = file->second};
}

}  // namespace backlot
