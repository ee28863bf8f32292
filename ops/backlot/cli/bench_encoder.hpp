#pragma once

#include <string>
#include <vector>

namespace backlot {

/// `backlot bench encoder`, given the words after those. Returns the exit status.
int bench_encoder(std::vector<std::string> words);

}  // namespace backlot
