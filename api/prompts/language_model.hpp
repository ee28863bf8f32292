#pragma once

#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>

#include "api/live/settings.hpp"

namespace backlot {

struct Question {
  std::string instructions;
  std::string task;
  std::chrono::milliseconds timeout{};
};

/// As the model's server counted them, or 0.
struct TokenUse {
  std::int64_t prompt = 0;
  std::int64_t completion = 0;
};

struct ModelAnswer {
  std::string text;  ///< Without any reasoning that came before it.
  TokenUse tokens;
};

/// Asks the operator's language model once, and blocks.
///
/// Anything but a whole answer throws "rewrite_failed", with a reason like "it gave an empty answer" that any client
/// may be told. What could give away the endpoint goes to the log alone. A stop throws "stopped".
ModelAnswer ask_language_model(const RewriterSettings& settings, const Question& question, const std::stop_token& stop);

/// Throws that failure, for an answer that its reader cannot use.
[[noreturn]] void reject_answer(std::string reason);

/// The same, for a model that will not do the task, and has said why.
[[noreturn]] void reject_as_refused(std::string_view why);

}  // namespace backlot
