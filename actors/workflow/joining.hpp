#pragma once

#include "actors/workflow/runner.hpp"

/// What becomes of finished shots. These block, and throw Failures.
namespace backlot {

struct StoredShot {
  Job job;
  std::string file;
};

/// A joined video's prompt has one line for each change of prompt, as far as there is room.
void add_prompt(std::string& all, const std::string& prompt);

/// Nothing if it has been lost for good.
std::optional<StoredShot> read_shot(JobStore& store, ObjectStore& objects, const Shot& shot);

/// Stores the finished shots as one video, under the workflow's id. It saves between shots, which keeps the claim.
void join_shots(const WorkflowHost& host, const SessionClaim& claim, const Customer& customer,
                const Workflow& workflow);

}  // namespace backlot
