#include "api/assets/routes.hpp"

#include "api/access/scopes.hpp"
#include "api/assets/upload.hpp"
#include "api/request/base64.hpp"
#include "api/request/text.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_media.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

Json asset_object(const Asset& asset) {
  const auto unless = [](bool lacks, const Json& value) { return lacks ? Json{} : value; };
  return {{"id", asset.id},
          {"object", "asset"},
          {"name", unless(asset.name.empty(), asset.name)},
          {"type", asset.kind},
          {"bytes", asset.object.bytes},
          {"sha256", asset.object.sha256},
          {"created_at", asset.created_at / 1000},
          {"width", unless(asset.kind == MediaKind::audio, asset.size.width)},
          {"height", unless(asset.kind == MediaKind::audio, asset.size.height)},
          {"seconds", unless(asset.seconds == 0, asset.seconds)},
          {"has_audio", asset.has_sound}};
}

Answer store_upload(const Call& call, const std::function<Json(const Asset&)>& describe) {
  const AssetUpload upload = AssetUpload::in(call.request);
  return Deferred{upload.source.url.empty() ? SlowPool::recordings : SlowPool::downloads,
                  [=] { return http::json_response(describe(upload.store(call))); }};
}

std::string id_or_name(const Call& call) {
  std::string named = normal_asset_name(request::decode_escapes(call.id));
  check_asset_name(call.key, named);
  return named;
}

Asset named_asset(const Call& call) {
  return asset_or_refuse(call.api.assets.find(call.tenant, id_or_name(call)), id_or_name(call));
}

}  // namespace

Answer create_asset(const Call& call) { return store_upload(call, asset_object); }

Answer upload_file(const Call& call) {
  return store_upload(call, [](const Asset& asset) -> Json {
    Json file = asset_object(asset);
    file["file_id"] = std::stoll(asset.id.substr(AssetStore::id_prefix.size()));
    return {{"file", file}, {"base_resp", {{"status_code", 0}, {"status_msg", "success"}}}};
  });
}

/// The page's name for a file is only a label, which two files may share, and the page keeps it itself.
Answer upload_page_asset(const Call& call) {
  return store_upload(call, [&request = call.request](const Asset& asset) -> Json {
    return {{"asset_id", asset.id},
            {"kind", asset.kind},
            {"name", request::decode_escapes(request.header("x-asset-name"))},
            {"mime_type", request::HeaderValue{request.header("content-type")}.word()},
            {"size", asset.object.bytes},
            {"url", "/assets/" + asset.id}};
  });
}

Answer list_assets(const Call& call) {
  const AssetPage page = call.api.assets.list(call.key, requested_page(call.request));
  Json assets = Json::array();
  for (const Asset& asset : page.assets) assets.push_back(asset_object(asset));
  Json list = page_object(std::move(assets), page.more);
  list["used_bytes"] = page.used_bytes;
  list["quota_bytes"] = call.key.max_asset_bytes > 0 ? Json(call.key.max_asset_bytes) : Json{};
  return http::json_response(list);
}

Answer get_asset(const Call& call) { return http::json_response(asset_object(named_asset(call))); }

Answer download_asset(const Call& call) {
  return Deferred{SlowPool::files, [call, object = named_asset(call).object] {
                    const std::shared_ptr<ObjectReader> reader = call.api.objects.open(object.key, 0);
                    // It is a client's file, so no browser may show it as a page of ours.
                    return http::Response{
                        .headers = {{"Content-Type", "application/octet-stream"},
                                    {"X-Content-Type-Options", "nosniff"},
                                    {"Cache-Control", "private"}},
                        .source = {{object.bytes, [reader](std::span<char> room) { return reader->read(room); }}}};
                  }};
}

Answer delete_asset(const Call& call) {
  const Asset asset = asset_or_refuse(call.api.assets.remove(call.tenant, id_or_name(call)), id_or_name(call));
  return http::json_response({{"id", asset.id}, {"object", "asset.deleted"}, {"deleted", true}});
}

}  // namespace backlot
