#include "api/ingest/fetching.hpp"

#include <fmt/core.h>

#include "api/outbound/outbound.hpp"
#include "api/request/media_source.hpp"
#include "workers/media/recording/recording.hpp"
#include "workers/media/turns.hpp"

namespace backlot {
namespace {

constexpr std::chrono::seconds image_timeout{20};
constexpr std::chrono::seconds recording_timeout{60};
constexpr int max_redirects = 5;

Content download(const std::string& url, bool image, const Fetcher& fetcher) {
  Spool file;
  OutboundReply reply;
  try {
    reply = send({.url = url,
                  .headers = {{"Accept", image ? "image/png, image/jpeg, image/webp, */*;q=0.1" : "*/*"}},
                  .timeout = image ? image_timeout : recording_timeout,
                  .max_bytes = image ? max_image_bytes : max_recording_bytes,
                  .redirects = max_redirects,
                  .stop = fetcher.stop,
                  .download = &file},
                 fetcher.urls);
  } catch (const Failure& failure) {
    const Error& error = failure.error();
    const bool is_ours = error.code == errc::no_temporary_folder || error.code == errc::disk_full;
    if (error.blame == Blame::request || error.code == errc::stopped || is_ours) throw;
    const ErrorCode too_large = image ? errc::invalid_image : errc::invalid_media;
    throw Failure{Blame::request, error.code == errc::reply_too_large ? too_large : errc::download_failed,
                  error.message};
  }
  if (reply.status / 100 == 2) return std::move(file).finish();
  throw Failure{Blame::request, errc::download_failed,
                fmt::format("the URL was answered with HTTP {}; check that it is public and has not expired, or "
                            "upload the file",
                            reply.status)};
}

}  // namespace

Content Fetcher::operator()(const MediaSource& source, InputRole role) const {
  if (!source.url.empty()) return download(source.url, role != InputRole::reference, *this);
  return source.asset.empty() && source.video.empty() ? source.file : stored(source, role);
}

void with_image(const Content& file, const std::function<void(const Image&, std::string_view file)>& use) {
  // A video is refused for being one, whatever its size.
  if (is_image(file)) check_image_bytes(file.size());
  static Turns turns{2};
  const std::lock_guard turn{turns};
  const std::string bytes = file.read(0, max_image_bytes);
  use(decode_image(bytes), bytes);
}

bool is_image(const Content& file) { return request::media_kind_of(file.read(0, 64)) == MediaKind::image; }

void for_field(const std::string& param, const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    const Error& error = failure.error();
    throw Failure{error.blame, error.code, fmt::format("{}: {}", param, error.message), param};
  }
}

}  // namespace backlot
