#pragma once

#include "api/context.hpp"
#include "api/ingest/fetching.hpp"

namespace backlot {

/// Throws "input_removed" unless it is whole.
Content content_of(ObjectStore& objects, const StoredObject& object);

/// A picture that a clip was given. A keyframe comes at the clip's delivered size.
std::string as_png(const Content& content, const Input& input, const ClipSpec& spec);

/// For a tenant's request, which may name its assets and its finished videos, as far as `key` sees them.
Fetcher fetcher_for(ApiContext& api, const std::string& tenant, const ApiKey& key);

/// An accent can be spelled in two ways, and both must name one asset.
std::string normal_asset_name(std::string_view name);

/// No name may.
bool looks_like_asset_id(std::string_view text);

Asset asset_or_refuse(std::optional<Asset> asset, const std::string& id_or_name);

}  // namespace backlot
