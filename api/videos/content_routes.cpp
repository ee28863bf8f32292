#include <set>

#include <fmt/format.h>

#include "api/http/conditions.hpp"
#include "api/public_error.hpp"
#include "api/videos/extracts.hpp"
#include "api/videos/links.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_video.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// Something to download, of which any part can be read.
struct Download {
  std::string media_type;
  std::string name;
  std::int64_t bytes = 0;
  std::string checksum;
  std::function<decltype(http::BodySource::read)(std::int64_t offset)> open;

  std::string tag() const { return '"' + checksum + '"'; }
};

Download stored_download(ObjectStore& objects, const Job& job, const Deliverable& deliverable,
                         const StoredObject& file) {
  const std::string suffix = deliverable == Deliverable{} ? "" : "-" + deliverable.name();
  return {deliverable.media_type(), fmt::format("{}{}.{}", job.status.id, suffix, deliverable.extension()), file.bytes,
          file.sha256, [&objects, file](std::int64_t offset) {
            return [reader = open_video(objects, file, offset)](std::span<char> room) { return reader->read(room); };
          }};
}

Download extract_download(ApiContext& api, const Job& job, const Extract& extract) {
  const Content content = extract_of(api, job, extract);
  return {extract.media_type, fmt::format("{}-{}", job.status.id, extract.file), content.size(), content.sha256(),
          [content](std::int64_t offset) {
            return [content, offset](std::span<char> room) mutable {
              const std::size_t count = content.read(offset, std::ssize(room)).copy(room.data(), room.size());
              offset += static_cast<std::int64_t>(count);
              return count;
            };
          }};
}

http::Response part_response(const Download& download, http::ByteRange range) {
  return {.headers = {{"Content-Type", download.media_type},
                      {"Content-Disposition", fmt::format("inline; filename=\"{}\"", download.name)},
                      {"Accept-Ranges", "bytes"},
                      {"ETag", download.tag()}},
          .source = {{range.length, download.open(range.offset)}}};
}

/// JSON text with an object's bytes, in base64, between its two halves. The object is never held whole.
class Base64Splice {
public:
  Base64Splice(std::string head, std::shared_ptr<ObjectReader> object, std::string tail)
      : ready_{std::move(head)}, object_{std::move(object)}, tail_{std::move(tail)} {}

  std::size_t operator()(std::span<char> room) {
    while (ready_.empty() && object_) {
      const std::size_t count = object_->read(room);
      unencoded_.append(room.data(), count);
      const std::size_t whole = count == 0 ? unencoded_.size() : unencoded_.size() / 3 * 3;
      ready_ = to_base64({unencoded_.data(), whole});
      unencoded_.erase(0, whole);
      if (count > 0) continue;
      ready_ += tail_;
      object_.reset();
    }
    const std::size_t count = ready_.copy(room.data(), room.size());
    ready_.erase(0, count);
    return count;
  }

private:
  std::string ready_;
  std::shared_ptr<ObjectReader> object_;
  std::string unencoded_;
  std::string tail_;
};

http::Response base64_response(ObjectStore& objects, const Job& job, Json video) {
  const std::string marker = random_hex(32);
  video["data"][0].erase("url");
  video["data"][0]["b64_json"] = marker;
  http::Response response = http::json_response(video);
  const std::string text = std::exchange(response.body, {});
  const std::size_t at = text.find(marker);
  response.source = {
      std::ssize(text) - std::ssize(marker) + (job.status.video->bytes + 2) / 3 * 4,
      Base64Splice{text.substr(0, at), open_video(objects, *job.status.video), text.substr(at + marker.size())},
      job.status.tenant};
  return response;
}

Job downloadable_job(const Call& call) {
  if (const auto token = query_value(call.request, "token")) {
    Job job = job_or_refuse(call.api.store.find(std::nullopt, call.id), call.id);
    const LinkState link = check_link(job, *token, std::time(nullptr), call.api.gate.key(key_of_link(*token)));
    if (link == LinkState::valid) return job;
    if (link == LinkState::expired && call.tenant.empty()) {
      throw Failure{
          Blame::request, errc::link_expired,
          fmt::format("This link has expired, or its key has. GET /v1/videos/{} with an API key gives a new one.",
                      call.id)};
    }
  }
  if (!call.tenant.empty()) return job_or_refuse(call.api.store.find(call.tenant, call.id), call.id);
  throw Failure{Blame::request, errc::invalid_api_key,
                "Send an API key, or use the job's data[0].url, which needs none."};
}

http::Response whole_or_part(const Download& download, const http::Request& request) {
  const std::int64_t size = download.bytes;
  if (auto instead = http::conditional_reply(request, download.tag())) return std::move(*instead);
  const auto range = http::wanted_range(request, download.tag(), size);
  if (!range) return part_response(download, {0, size});
  if (range->length == 0) {
    http::Response refusal =
        http::error_response(416, {Blame::request, errc::invalid_range, fmt::format("The file has {} bytes.", size)});
    refusal.headers.emplace_back("Content-Range", fmt::format("bytes */{}", size));
    return refusal;
  }
  http::Response part = part_response(download, *range);
  part.status = 206;
  part.headers.emplace_back("Content-Range",
                            fmt::format("bytes {}-{}/{}", range->offset, range->offset + range->length - 1, size));
  return part;
}

http::Response extract_response(ApiContext& api, const http::Request& request, const Job& job, const Extract& extract) {
  http::Response response = whole_or_part(extract_download(api, job, extract), request);
  response.headers.emplace_back("Cache-Control", "private, max-age=86400");
  return response;
}

Answer send_file(const Call& call, const Job& job, const Deliverable& deliverable) {
  require_video(job);
  const std::vector<Deliverable>& formats = job.request.formats;
  const StoredObject file = deliverable == Deliverable{}
                                ? *job.status.video
                                : job.status.files.at(std::ranges::find(formats, deliverable) - formats.begin());
  if (query_flag(call.request, "redirect")) {
    // A role's credentials last for hours at most, and a link or a token must not be exchanged for a link that outlives
    // it.
    constexpr std::chrono::seconds enough_to_follow{300};
    const std::chrono::seconds longest =
        call.tenant.empty() || call.key.token ? enough_to_follow : std::chrono::seconds{link_lifetime};
    for (const auto lifetime : {longest, enough_to_follow}) {
      if (auto url = call.api.objects.signed_url(file.key, lifetime)) {
        return http::Response{.status = 302, .headers = {{"Location", std::move(*url)}}};
      }
    }
  }
  return Deferred{
      SlowPool::files,
      [=] { return whole_or_part(stored_download(call.api.objects, job, deliverable, file), call.request); },
      job.status.tenant};
}

/// Nothing is drawn until somebody looks, so a first look waits for the step that is under way.
Answer send_preview(const Call& call) {
  JobAnswer answer = call.api.store.watch(call.id);
  const bool was_watched = answer.verdict == Verdict::watched;
  const Job job = job_or_refuse(std::move(answer), call.id);
  const JobStatus& status = job.status;
  const bool is_fresh = status.preview && (was_watched || status.preview->step >= status.progress.step);
  if (!is_fresh && is_denoising(status)) return Follow{.job = job, .form = ReplyForm::preview, .key = call.key};
  return Deferred{SlowPool::previews, [call, job] { return preview_reply(call.api, call.request, job); },
                  status.tenant};
}

/// To SGLang a variant is the index of an output.
std::optional<Job> take_numbered(const Call& call, const Job& job, const std::string& variant) {
  for (std::size_t index = 1; index < job.request.takes.size() && call.tenant == job.status.tenant; ++index) {
    const std::string& id = job.request.takes[index];
    if (variant == std::to_string(index)) return job_or_refuse(call.api.store.find(call.tenant, id), id);
  }
  return std::nullopt;
}

}  // namespace

Answer download_video(const Call& call) {
  const Job job = downloadable_job(call);
  const std::string variant = query_value(call.request, "variant").value_or("video");
  if (variant == "video" || variant == "mp4" || variant == "0") return send_file(call, job, {});
  if (variant == "preview") return send_preview(call);
  std::string formats;
  for (const Deliverable& format : job.request.formats) {
    if (variant == format.name() || (variant == "audio" && format.format == FileFormat::wav))
      return send_file(call, job, format);
    formats += ", " + format.name();
  }
  if (const Extract* const extract = extract_named(variant)) {
    require_video(job);
    return Deferred{SlowPool::previews, [=] { return extract_response(call.api, call.request, job, *extract); },
                    job.status.tenant};
  }
  if (const std::optional<Job> take = take_numbered(call, job, variant)) return send_file(call, *take, {});
  throw Failure{
      Blame::request, errc::invalid_value,
      fmt::format("variant must be one of video{}, audio, thumbnail, poster, spritesheet, last_frame and preview. "
                  "A video has other formats only if its request asked for them.",
                  formats),
      "variant"};
}

http::Response preview_reply(ApiContext& api, const http::Request& request, const Job& job) {
  if (job.status.ended()) {
    require_video(job);
    return extract_response(api, request, job, *extract_named("thumbnail"));
  }
  const std::optional<StoredPreview>& preview = job.status.preview;
  if (std::optional<std::string> file = preview ? api.objects.find(preview->key) : std::nullopt) {
    return {.headers = {{"Content-Type", "image/webp"},
                        {"Cache-Control", "no-store"},
                        {"X-Step", std::to_string(preview->step)}},
            .body = std::move(*file)};
  }
  throw Failure{Blame::request, errc::video_not_ready,
                job.request.plan
                    ? fmt::format("{} is a sequence. Each of its shots has a preview of its own.", job.status.id)
                    : fmt::format("{} has no preview now. It has one while it is denoised.", job.status.id)};
}

http::Response blocking_reply(ApiContext& api, const http::Request& request, const Job& job, ReplyForm form) {
  const JobStatus& status = job.status;
  if (!status.video) {
    // The job has had its retries. A client's own would only repeat them.
    http::Response failure =
        http::error_response(status.error->blame == Blame::request && status.state == JobState::failed ? 400 : 500,
                             api.gate.is_operator(request) ? *status.error : public_error(*status.error));
    failure.headers.emplace_back("X-Request-Id", status.id);
    return failure;
  }
  const Json video = video_object(api, request, job);
  if (form == ReplyForm::blocking_b64) return base64_response(api.objects, job, video);
  if (form != ReplyForm::mp4) return http::json_response(video);

  const Cost& measured = status.progress.measured;
  http::Response response =
      part_response(stored_download(api.objects, job, {}, *status.video), {0, status.video->bytes});
  response.headers.insert(response.headers.end(),
                          {{"X-Request-Id", status.id},
                           {"X-Model", job.request.model},
                           {"X-Inference-Time-S", to_text(video["inference_time_s"])},
                           {"X-Stage-Durations", to_text({{"denoise", measured.step * status.work.runs_after(0)},
                                                          {"decode", measured.decode},
                                                          {"finalize", measured.finalize}})}});
  if (const auto& takes = job.request.takes; !takes.empty()) {
    response.headers.emplace_back("X-Takes", fmt::format("{}", fmt::join(takes, ", ")));
  }
  std::set<std::string> warnings;
  for (const Json& warning : video["warnings"]) warnings.insert(warning["code"].get<std::string>());
  if (!warnings.empty()) response.headers.emplace_back("X-Warnings", fmt::format("{}", fmt::join(warnings, ", ")));
  return response;
}

}  // namespace backlot
