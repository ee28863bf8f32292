#include <fmt/core.h>

#include "api/pages/routes.hpp"
#include "api/videos/video_object.hpp"

namespace backlot {
namespace {

/// The origin may come from a header, and goes into a page and from there into a shell.
std::string safe_origin(const Call& call) {
  const std::string origin = origin_of(call.api, call.request);
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) ||
           std::string_view{"-._~:/%[]"}.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  return std::ranges::all_of(origin, is_plain) ? origin : "http://localhost:8000";
}

void fill(std::string& page, std::string_view blank, std::string_view html) {
  page.replace(page.find(blank), blank.size(), html);
}

}  // namespace

Answer show_home(const Call& call) {
  static const std::map<std::string, std::string> files{
#include "home.inc"
  };
  const ModelProfile& profile = call.api.settings.profiles.front();
  const std::optional<Capabilities> model = call.api.fleet.model(profile.name);
  const bool demo = model ? model->demo : profile.demo;
  const bool needs_key = !call.api.settings.access.no_auth && (call.api.gate.has_had_a_key() || call.tenant.empty());

  std::string notice;
  if (demo)
    notice = "It runs the demo model, a toy that only knows a red, green, blue, yellow or white ball that bounces.";
  if (model && model->synthetic) notice = "Its model has no trained weights, so its clips show nothing.";
  if (!notice.empty()) {
    notice = "<p class=\"notice\">" + notice + " For real video, start it with <code>--model</code>.</p>";
  }

  std::string page = files.at("home");
  fill(page, "@NOTICE@", notice);
  fill(page, "@CURL@",
       fmt::format("curl --fail '{}/v1/videos/sync'{} -F prompt='{}' -o clip.mp4", safe_origin(call),
                   needs_key ? " -H \"Authorization: Bearer $BACKLOT_API_KEY\"" : "",
                   demo ? "a red ball bounces" : "Rain drums on a tin roof."));
  fill(page, "@HINT@",
       fmt::format("{}It waits for the video and saves it as <code>clip.mp4</code>. Without <code>/sync</code>, the "
                   "answer is a job to poll.",
                   needs_key ? "First put your key in <code>BACKLOT_API_KEY</code>. " : ""));
  return http::Response{
      .headers = {{"Content-Type", "text/html; charset=utf-8"},
                  {"Cache-Control", "no-store"},
                  {"Content-Security-Policy",
                   "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"}},
      .body = std::move(page)};
}

}  // namespace backlot
