#pragma once

#include <string>

#include "scheduler/base/json_fwd.hpp"
#include "storage/jobs/key_store.hpp"

/// What the admin routes keep from a read-only key.
namespace backlot {

/// Only the scheme and the host, since any other part of a webhook's URL may be its password.
std::string url_shown_to(const ApiKey& viewer, const std::string& url);

/// Takes the links out of a video object: each would open the video without a key.
void hide_links_from(const ApiKey& viewer, nlohmann::json& video);

}  // namespace backlot
