#include "ops/backlot/client/deliverables.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/content.hpp"

namespace backlot::client {
namespace {

std::string plain_part(std::string text) {
  std::erase_if(text, [](unsigned char letter) { return !std::isalnum(letter) && letter != '-' && letter != '_'; });
  return text;
}

}  // namespace

BACKLOT_JSON(Deliverable, variant, suffix, sha256)

std::vector<Deliverable> deliverables_of(const Json& video) {
  std::vector<Deliverable> files{{.suffix = ".mp4"}};
  for (const Json& format : video.value("formats", Json::array())) {
    const std::string name = plain_part(text_at(format, "/name"));
    const std::string extension = plain_part(text_at(format, "/extension"));
    if (name == "mp4") continue;
    const std::string suffix = name == extension ? "." + name : fmt::format(".{}.{}", name, extension);
    files.push_back({name, suffix, text_at(format, "/sha256")});
  }
  return files;
}

std::optional<Error> download(PatientClient& server, const std::string& video, const Deliverable& file,
                              const std::filesystem::path& path) {
  const std::string route =
      fmt::format("/v1/videos/{}/content{}{}", video, file.variant.empty() ? "" : "?variant=", file.variant);
  const Reply reply = server.ask([&](Http& http) {
    const Descriptor draft{::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (draft) {
      Reply answer = http.download(route, draft);
      if (::fsync(draft.get()) == 0) return answer;
    }
    throw_errno(Blame::request, errc::output_not_writable, "cannot write " + path.string());
  });
  if (reply.status != 200) return server.refusal_in(reply);
  const std::string& expected = file.sha256.empty() ? reply.sha256 : file.sha256;
  if (expected.empty() || sha256_of_file(path) == expected) return std::nullopt;
  return Error{Blame::dependency, errc::object_corrupt,
               fmt::format("its {} arrived damaged", file.variant.empty() ? "MP4" : file.variant)};
}

std::string sha256_of_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? Content::of_file(path).sha256() : "";
}

}  // namespace backlot::client
