#include "api/videos/stored_media.hpp"

#include <fmt/core.h>

#include "api/access/scopes.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_video.hpp"
#include "storage/objects/local_copy.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/previews.hpp"
#include "workers/text/unicode.hpp"

namespace backlot {
namespace {

/// A clip starts from a video's last frame, and ends on its first.
Content joining_frame(ObjectStore& objects, const Job& video, InputRole role) {
  const LocalCopy copy = copy_video(objects, video.status.video.value());
  const int frame = role == InputRole::first_frame ? video.request.frames() - 1 : 0;
  return Content{encode_png(end_frame_of(copy.path(), frame, video.request.spec.format))};
}

}  // namespace

Content content_of(ObjectStore& objects, const StoredObject& object) {
  const std::optional<Content> content = objects.find_content(object.key);
  if (content && content->sha256() == object.sha256) return *content;
  throw Failure{Blame::request, errc::input_removed,
                "its file has been deleted, or is damaged in the object store; upload it again"};
}

/// A tail has several pictures, and shows as its last.
std::string as_png(const Content& content, const Input& input, const ClipSpec& spec) {
  const std::size_t bytes = rgb_bytes(input.shape.size);
  const std::string pixels = content.read().substr(input.shape.picture_bytes() - bytes, bytes);
  const Image image{input.shape.size, {pixels.begin(), pixels.end()}};
  return encode_png(input.is_reference() ? image : centred(image, spec.size));
}

Fetcher fetcher_for(ApiContext& api, const std::string& tenant, const ApiKey& key) {
  const auto stored = [&api, tenant, key](const MediaSource& source, InputRole role) {
    if (!source.asset.empty()) {
      check_asset_name(key, source.asset);
      return content_of(api.objects,
                        asset_or_refuse(api.assets.find(tenant, normal_asset_name(source.asset)), source.asset).object);
    }
    const Job video = job_or_refuse(seen_by(key, api.store.find(tenant, source.video)), source.video);
    require_video(video);
    return role == InputRole::reference ? content_of(api.objects, video.status.video.value())
                                        : joining_frame(api.objects, video, role);
  };
  return {api.settings.urls, api.stopping.get_token(), stored};
}

std::string normal_asset_name(std::string_view name) {
  return request::utf8_text(name) ? to_nfc(name) : request::excerpt(name);
}

bool looks_like_asset_id(std::string_view text) {
  constexpr std::string_view prefix = AssetStore::id_prefix;
  return text.starts_with(prefix) && text.size() >= prefix.size() + 16 &&
         text.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
}

Asset asset_or_refuse(std::optional<Asset> asset, const std::string& id_or_name) {
  if (asset) return std::move(*asset);
  throw Failure{Blame::request, errc::asset_not_found,
                fmt::format("There is no asset '{}'. GET /v1/assets lists them.", request::excerpt(id_or_name))};
}

}  // namespace backlot
