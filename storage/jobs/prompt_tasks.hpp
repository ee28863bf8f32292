#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/job/job.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

/// A prompt that was written out for a client, with no video. It is stored only once it is whole.
struct PromptTask {
  std::string id;  ///< A job's, with another prefix, so that both sort by time.
  std::string profile;
  std::string model;
  Instant created_at = 0;
  Instant ended_at = 0;
  Size size;  ///< These two are of the clip that it is for.
  int seconds = 0;
  std::string prompt;
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  std::string digest;  ///< Of the request, if that had an idempotency key.
};

/// One tenant's. They are kept for a week, and only the latest 500. It blocks and fails as JobStore does.
class PromptTasks {
public:
  static constexpr std::string_view id_prefix = "prompt_";

  PromptTasks(ScriptRunner& scripts, std::string tenant) : scripts_{scripts}, tenant_{std::move(tenant)} {}

  /// Answers with it, or with the earlier one of the key.
  PromptTask add(const PromptTask& task, const std::string& idempotency_key);
  std::optional<PromptTask> find(const std::string& id);
  std::optional<PromptTask> find_by_key(const std::string& idempotency_key);
  void remove(const std::string& id);
  /// The newest first, as far back as that id. Each has only its id, profile and model.
  std::vector<PromptTask> list(const std::string& as_far_as);

private:
  ScriptRunner& scripts_;
  std::string tenant_;
};

}  // namespace backlot
