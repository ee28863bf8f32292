// The files of the console and the studio, which are built into the program.

#include <filesystem>
#include <map>

#include "api/admin/routes.hpp"
#include "api/pages/routes.hpp"

namespace backlot {
namespace {

using Files = std::map<std::string, std::string>;  // By name, less the extension.

/// Each page has the common files among its own, so that a proxy may publish either alone.
http::Response page_file(const Call& call, const Files& own, const char* policy) {
  static const Files common{
#include "common.inc"
  };
  static const Files types{
      {".html", "text/html"}, {".css", "text/css"}, {".js", "text/javascript"}, {".svg", "image/svg+xml"}};

  const std::filesystem::path name = call.id.empty() ? "index.html" : call.id;
  const Files& folder = own.contains(name.stem()) ? own : common;
  if (!folder.contains(name.stem()) || !types.contains(name.extension())) {
    throw Failure{Blame::request, errc::not_found, "This page has no such file."};
  }
  return {.headers = {{"Content-Type", types.at(name.extension()) + "; charset=utf-8"},
                      {"Cache-Control", "no-cache"},
                      {"Content-Security-Policy", policy},
                      {"X-Content-Type-Options", "nosniff"}},
          .body = folder.at(name.stem())};
}

}  // namespace

Answer show_console(const Call& call) {
  static const Files files{
#include "console.inc"
  };
  return page_file(call, files, "default-src 'self'; frame-ancestors 'none'");
}

Answer show_studio(const Call& call) {
  static const Files files{
#include "studio.inc"
  };
  return page_file(call, files,
                   "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; frame-ancestors 'none'");
}

}  // namespace backlot
