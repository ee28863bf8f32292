#pragma once

#include <string>

namespace backlot {

/// The id for an upload. An idempotency key always gives the same one, so a repeat finds the first upload's asset, and
/// the key needs no record of its own. With no key it is random.
std::string new_asset_id(const std::string& tenant, const std::string& idempotency_key);

}  // namespace backlot
