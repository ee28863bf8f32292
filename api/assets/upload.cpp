#include "api/assets/upload.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/access/scopes.hpp"
#include "api/request/media_source.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"
#include "api/videos/routes.hpp"
#include "api/videos/stored_media.hpp"
#include "storage/jobs/asset_id.hpp"
#include "workers/media/recording/recording.hpp"

namespace backlot {
namespace {

std::string asset_name_in(const std::optional<request::Field>& field) {
  constexpr std::size_t longest = 128;
  if (!field) return {};
  const std::string_view name = request::trimmed(field->text());
  const auto is_awkward = [](unsigned char letter) {
    return letter < ' ' || letter == 0x7F || letter == '/' || letter == '\\';
  };
  if (name.size() > longest || std::ranges::any_of(name, is_awkward) || name == "." || name == "..") {
    field->reject(fmt::format("up to {} bytes, with no slashes or control characters", longest));
  }
  if (looks_like_asset_id(name)) field->reject("something other than an id");
  return normal_asset_name(name);
}

}  // namespace

AssetUpload AssetUpload::in(const http::Request& request) {
  using request::Field;
  const auto in_query = query_value(request, "name");
  std::optional<Field> name =
      in_query ? std::optional{Field{"name", request::require_utf8(*in_query, "name")}} : std::nullopt;
  const std::string type = request::HeaderValue{request.header("content-type")}.word();
  const bool is_labelled = type.starts_with("image/") || type.starts_with("video/") || type.starts_with("audio/") ||
                           type.ends_with("octet-stream");
  // curl --data-binary calls anything a form.
  if (is_labelled ||
      (!type.starts_with("multipart/") && request::media_kind_of(request.body.read(0, 64)) != MediaKind::unknown)) {
    return {asset_name_in(name), {.param = "file", .file = request.body}};
  }

  request::Tree tree = request::decode_tree(request.header("content-type"), request.body);
  request::Fields fields{std::move(tree.root)};
  if (auto own = fields.take("name")) name = std::move(own);
  fields.take("purpose");  // MiniMax's and OpenAI's clients send one.
  std::optional<Field> file = fields.take_all("file");
  if (!file) file = fields.take("url");
  if (!file)
    request::refuse(errc::missing_parameter, "file",
                    "send the picture, video or sound as file (with curl, -F file=@FILE), or a link to it as url");
  for (const std::string& other : fields.names()) {
    if (!request::is_absent(fields.peek(other))) {
      request::refuse(
          errc::unsupported_parameter, other,
          fmt::format("an asset is one file or url and a name; send the request without {}", request::excerpt(other)));
    }
  }
  return {asset_name_in(name), request::read_media_source(*file, tree.long_values)};
}

Asset AssetUpload::store(const Call& call) const {
  if (!name.empty()) check_asset_name(call.key, name);
  const std::string id =
      new_asset_id(call.key.tenant, own_idempotency_key(call.key, call.request.header("idempotency-key")));
  Content file;
  try {
    for_field(source.param, [&] { file = fetcher_for(call.api, call.tenant, call.key)(source, InputRole::reference); });
  } catch (const Failure& failure) {
    // A repeat may find its link used up.
    if (failure.error().code != errc::download_failed) throw;
    std::optional<Asset> earlier = call.api.assets.find(call.tenant, id);
    if (!earlier || earlier->name != name) throw;
    return std::move(*earlier);
  }

  Asset asset{.id = id, .name = name};
  for_field(source.param, [&] {
    if (is_image(file))
      return with_image(file, [&](const Image& image, std::string_view /*file*/) { asset.size = image.size; });
    // Its start shows whether it can be read. A job checks the part that it uses.
    const MediaFormat format = call.api.settings.profiles.front().family().format;
    const Recording found = measure_recording(file, {format, format.fps});
    asset = {.id = id,
             .name = name,
             .kind = found.kind,
             .size = found.shape.size,
             .seconds = found.seconds,
             .has_sound = found.shape.samples > 0};
  });
  return call.api.assets.add(call.key, asset, file);
}

}  // namespace backlot
