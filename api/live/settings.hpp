#pragma once

#include <chrono>
#include <string>

namespace backlot {

/// An OpenAI-compatible chat endpoint that writes a live session's prompts, and enhances those of requests.
struct RewriterSettings {
  std::string url;  ///< What precedes /chat/completions. Empty: there is none.
  std::string model;
  std::string key;
  std::chrono::milliseconds enhance_timeout{120'000};
};

struct LiveSettings {
  std::chrono::milliseconds limit{300'000};  ///< From the time when it is given GPUs.
  std::chrono::milliseconds reconnect{30'000};
  int segment_cap = 6;  ///< 0 is none.
  int max_sessions = 100;
  RewriterSettings rewriter;
};

}  // namespace backlot
