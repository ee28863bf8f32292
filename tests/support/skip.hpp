#pragma once

#include <string_view>

namespace backlot::test {

/// Says that the running case checks nothing here, and why. ops/test lists these at its end. Catch2 2 has no skips.
void note_skip(std::string_view reason);

}  // namespace backlot::test
