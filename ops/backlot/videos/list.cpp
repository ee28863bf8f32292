#include "ops/backlot/videos/list.hpp"

#include <fmt/chrono.h>

#include "ops/backlot/client/replies.hpp"
#include "ops/backlot/client/typed_text.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

/// With `partial`, no call is silent for so long that it would be given up.
std::string list_query(const VideosOptions& options) {
  std::string query =
      fmt::format("partial=true&status={}&model={}&q={}&created_after={}&created_before={}&order={}",
                  escaped(options.status), escaped(options.model), escaped(options.search),
                  escaped(options.created_after), escaped(options.created_before), escaped(options.order));
  for (const std::string& pair : options.metadata) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals + 1 == pair.size()) {
      throw Failure{Blame::request, errc::invalid_option,
                    fmt::format("--metadata must be KEY=VALUE, not {}", quoted_start(pair))};
    }
    query += fmt::format("&metadata%5B{}%5D={}", escaped(pair.substr(0, equals)), escaped(pair.substr(equals + 1)));
  }
  return query;
}

/// The widths are fixed, since rows are printed before the last is known.
void print_row(const std::array<std::string, 7>& cells) {
  const auto& [id, created, status, model, size, seconds, prompt] = cells;
  fmt::print("{:38}  {:20}  {:11}  {:20}  {:9}  {:>7}  {}\n", id, created, status, model, size, seconds, prompt);
}

void print_video_row(const Json& video) {
  constexpr std::size_t prompt_bytes = 60;
  const auto text = [&](const char* pointer) { return printable(text_at(video, pointer, "-")); };
  const std::string prompt = text_at(video, "/original_prompt", text_at(video, "/prompt"));
  print_row({text("/id"), fmt::format("{:%FT%TZ}", fmt::gmtime(video.value("created_at", std::time_t{0}))),
             text("/status"), text("/model"), text("/size"),
             fmt::format("{:.1f}", std::strtod(text_at(video, "/seconds").c_str(), nullptr)),
             printable(abridged(prompt, prompt_bytes))});
}

}  // namespace

void print_list(PatientClient& server, const VideosOptions& options) {
  constexpr int largest_page = 100;
  const std::string query = list_query(options);
  const int limit = options.limit.value_or(std::numeric_limits<int>::max());
  int printed = 0;
  bool more = true;
  for (std::string after; more && printed < limit; std::fflush(stdout)) {
    const std::string path =
        fmt::format("/v1/videos?{}&limit={}&after={}", query, std::min(largest_page, limit - printed), escaped(after));
    const Json page = server.object_in(server.ask([&](Http& http) { return http.get(path); }));
    if (after.empty() && options.json) fmt::print("{{\"data\": [");
    if (after.empty() && !options.json) print_row({"ID", "CREATED", "STATUS", "MODEL", "SIZE", "SECONDS", "PROMPT"});
    for (const Json& video : page.at("data")) {
      if (options.json) fmt::print("{}\n{}", printed > 0 ? "," : "", video.dump(-1, ' ', true));
      if (!options.json) print_video_row(video);
      ++printed;
    }
    more = page.at("has_more");
    after = text_at(page, "/last_id");
  }
  if (options.json) fmt::print("\n], \"has_more\": {}}}\n", more);
}

}  // namespace backlot::client
