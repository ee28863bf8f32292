#pragma once

#include <string>

namespace backlot {

/// An MP4's metadata, under these names. What is empty is left out.
struct Tags {
  std::string comment;
  std::string provenance;  ///< JSON.
};

struct Job;

/// They say what made it.
Tags tags_of(const Job& job);

}  // namespace backlot
