#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "api/live/settings.hpp"
#include "scheduler/base/json_fwd.hpp"

/// Turns what a user types into prompts, with a language model or without.
namespace backlot::live {

inline constexpr const char* no_model = "none";

struct Draft {
  enum class Kind {
    list,      ///< Change `prompts` as instructed, or write them if there are none.
    appended,  ///< Make the instruction a prompt that follows the one in `prompts`.
    verbatim,  ///< The instruction is the prompt.
    next,      ///< Go on from the one in `prompts`.
  };
  Kind kind = Kind::list;
  std::vector<std::string> prompts;
  std::string instruction;
  int count = 1;
  std::string prompt_id;
  int serial = 0;
};

struct Rewritten {
  std::vector<std::string> prompts;  ///< As many as were asked for.
  std::string model = no_model;
  std::string error;  ///< Why the model's answer was not used.
  std::string raw;
  double milliseconds = 0;
};

Rewritten without_model(const Draft& draft);

/// Blocks. If the model fails in any way, the result is that of without_model(), with the error.
Rewritten with_model(const Draft& draft, const RewriterSettings& settings, const std::stop_token& stop);

BACKLOT_DECLARE_JSON(Draft);

}  // namespace backlot::live
