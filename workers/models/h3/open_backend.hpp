#pragma once

#include "workers/contract/backend.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::h3 {

/// The backend that serves, with its parts in reach, so that each can be run alone.
class OpenBackend : public GenerationBackend {
public:
  virtual Model& model() = 0;
  virtual const Tokenizer& tokenizer() const = 0;
  /// With the model's own value for each parameter that the request leaves out.
  virtual ClipSpec with_defaults(ClipSpec spec) const = 0;
  virtual Schedule schedule_of(const ClipSpec& spec) const = 0;
};

/// As load().
std::unique_ptr<OpenBackend> load_open(const EngineOptions& options, const Placement& placement);

}  // namespace backlot::h3
