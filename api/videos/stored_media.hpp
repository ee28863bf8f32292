#pragma once

#include "api/context.hpp"
#include "api/ingest/fetching.hpp"

namespace backlot {

/// For a tenant's request, which may name its assets and its finished videos.
Fetcher fetcher_for(ApiContext& api, const std::string& tenant);

/// An accent can be spelled in two ways, and both must name one asset.
std::string normal_asset_name(std::string_view name);

Asset asset_or_refuse(std::optional<Asset> asset, const std::string& id_or_name);

}  // namespace backlot
