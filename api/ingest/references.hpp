#pragma once

#include "api/ingest/fetching.hpp"
#include "api/request/submission.hpp"

namespace backlot {

/// Downloads and checks a submission's references, and makes them the inputs of its spec, with no keys yet. Returns
/// what their objects are to hold. It settles the clip's length, if that was left to a sound, and adds any warnings.
///
/// It blocks. Throws the request's Failure, which names the reference at fault.
std::vector<Content> prepare_references(Submission& submission, const Fetcher& fetch);

}  // namespace backlot
