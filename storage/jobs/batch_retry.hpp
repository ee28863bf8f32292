#pragma once

#include "storage/jobs/batch_store.hpp"

namespace backlot {

/// Begins a new round of an ended batch, unless its latest retry had this idempotency key, which may be empty.
/// It is `stale` while the batch is in progress. It blocks.
BatchAnswer retry_batch_once(ScriptRunner& scripts, const std::string& tenant, const std::string& id,
                             const std::string& idempotency_key);

}  // namespace backlot
