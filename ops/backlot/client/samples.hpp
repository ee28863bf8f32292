#pragma once

#include <string>

#include "ops/backlot/client/checks.hpp"
#include "scheduler/models/family.hpp"

namespace backlot::client {

/// A clip that `backlot qualify` asks for.
struct Sample {
  std::string prompt;
  Size size;
  int seconds = 0;

  /// One sentence at 448x256, which any model makes quickly.
  static Sample small();
  /// What the family was trained for: its largest canvas, and a prompt in its makers' form.
  static Sample full_size(const ModelFamily& family);

  Expectation from(const ModelFamily& family) const {
    return {size, family.frames_for(seconds).value_or(0), family.format};
  }
};

}  // namespace backlot::client
