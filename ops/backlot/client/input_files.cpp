#include "ops/backlot/client/input_files.hpp"

#include <set>

#include <fmt/core.h>

#include "ops/backlot/client/patient_client.hpp"
#include "scheduler/base/content.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/printable.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot::client {
namespace {

constexpr std::string_view asset_scheme = "asset://";

bool is_for_the_server(const std::string& input) {
  const bool is_id =
      (input.starts_with("asset_") || input.starts_with("video_")) && input.find_first_of("./") == std::string::npos;
  return is_id || input.starts_with("data:") || input.find("://") != std::string::npos;
}

void collect_names(const Json& value, std::set<std::string>& names) {
  if (value.is_structured()) {
    for (const Json& member : value) collect_names(member, names);
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    names.insert(text.substr(text.starts_with(asset_scheme) ? asset_scheme.size() : 0, 128));
  }
}

}  // namespace

std::filesystem::path InputFiles::path_of(std::string input) const {
  if (std::error_code ignored; !std::filesystem::exists(folder_ / input, ignored))
    std::ranges::replace(input, '\\', '/');  // As Windows writes it.
  return folder_ / input;
}

bool InputFiles::has(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path_of(path), ignored);
}

std::string InputFiles::locator_of(const std::string& input, const std::string& place) {
  const std::filesystem::path path = path_of(input);
  if (!has(input)) {
    if (is_for_the_server(input)) return input;
    throw Failure{Blame::request, errc::unreadable_file,
                  fmt::format("there is no file {}; check the path, or give a URL or asset://NAME",
                              printable(abridged(path.string(), 300)))};
  }
  if (!names_.contains(path)) {
    const Content file = Content::of_file(path);
    check_recording_bytes(file.size());
    names_[path] = "sha256-" + file.sha256();
    files_.try_emplace(names_[path], File{path, place});
  }
  return std::string{asset_scheme} + names_[path];
}

void InputFiles::upload(PatientClient& server, const Json& requests) const {
  std::set<std::string> mentioned;
  collect_names(requests, mentioned);
  for (const auto& [name, file] : files_) {
    if (!mentioned.contains(name) || server.find("/v1/assets/" + name)) continue;
    const std::string bytes = Content::of_file(file.path).read();
    const auto refusal = [&, &file = file](ErrorCode code, std::string_view why) {
      return Failure{Blame::request, code, fmt::format("{}: {}: {}", file.place, printable(file.path.string()), why)};
    };
    if (!name.ends_with(sha256_hex(bytes)))
      throw refusal(errc::unreadable_file, "it changed while it was read; run the command again");
    const std::string route = "/v1/assets?name=" + name;
    const Reply reply = server.ask([&](Http& http) { return http.upload(route, bytes); });
    if (reply.status / 100 != 2) throw refusal(server.refusal_in(reply).code, server.refusal_in(reply).message);
  }
}

}  // namespace backlot::client
