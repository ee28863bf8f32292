#include "storage/jobs/asset_id.hpp"

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"
#include "storage/jobs/asset_store.hpp"
#include "storage/jobs/idempotency.hpp"

namespace backlot {

// MiniMax's clients take a file's id for a number, so it has digits that a double holds.
std::string new_asset_id(const std::string& tenant, const std::string& idempotency_key) {
  constexpr std::uint64_t least = 1'000'000'000'000'000;
  const std::string bits = idempotency_key.empty() ? random_hex(16) : sha256_hex(stored_key(tenant, idempotency_key));
  return fmt::format("{}{}", AssetStore::id_prefix, least + std::stoull(bits.substr(0, 16), nullptr, 16) % (8 * least));
}

}  // namespace backlot
