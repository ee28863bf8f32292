#pragma once

#include "api/routes.hpp"
#include "storage/jobs/batch_store.hpp"

namespace backlot {

// submit.cpp
Answer create_batch(const Call& call);

// routes.cpp
Answer get_batch(const Call& call);
Answer list_batches(const Call& call);
Answer list_batch_items(const Call& call);
Answer cancel_batch(const Call& call);
Answer retry_batch(const Call& call);
Answer delete_batch(const Call& call);
/// These two are for operators.
Answer list_batches_in_progress(const Call& call);
Answer cancel_any_batch(const Call& call);
/// A batch as clients see it.
nlohmann::json batch_object(const Batch& batch);

}  // namespace backlot
