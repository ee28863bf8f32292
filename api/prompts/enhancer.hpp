#pragma once

#include <span>

#include "api/context.hpp"
#include "api/prompts/brief.hpp"
#include "api/prompts/language_model.hpp"

namespace backlot {

/// Whether a request for a model of this family may have `enhance_prompt`.
bool can_enhance(const ApiSettings& settings, const ModelFamily& family);

/// Throws the request's Failure, with the remedy, unless it may.
void require_enhancement(const ApiSettings& settings, const ModelFamily& family);

struct EnhancedPrompt {
  std::string text;
  TokenUse tokens;
};

/// Has the language model write out one request's prompts. It blocks for long, so it belongs in SlowPool::prompts.
///
/// A client that tires of waiting sends its request again. So while one of these lives it holds the request's
/// idempotency key, and the next with that key waits, on any node, and can then find what the first has made.
class Enhancer {
public:
  explicit Enhancer(const Call& call);
  ~Enhancer();
  Enhancer(const Enhancer&) = delete;
  Enhancer& operator=(const Enhancer&) = delete;

  /// One for each brief, a few at a time, and each within what its video model takes. Throws "enhancement_failed".
  std::vector<EnhancedPrompt> write(std::span<const Brief> briefs);

private:
  /// Whether the key is, or is still, this one's. 0 lets go of it.
  bool hold_key(std::chrono::milliseconds duration);

  ApiContext& api_;
  std::string key_;  ///< As Redis files it, or empty.
  std::string holder_;
};

}  // namespace backlot
