#include "scheduler/base/printable.hpp"

#include "tests/support/catch.hpp"

namespace backlot {
namespace {

TEST_CASE("printable text keeps every script, and nothing that drives a terminal") {
  CHECK(printable("雨の音, café 🎬") == "雨の音, café 🎬");
  CHECK(printable("a\nb\r\x1b[2J\x7f") == R"(a\nb\u000d\u001b[2J\u007f)");
  CHECK(printable("\xc2\x9b \xe2\x80\xa8") == R"(\u009b \u2028)");
  CHECK(printable("\x9b \xc0\x9b \xed\xa0\x80 \xe9\x9b") == R"(\x9b \xc0\x9b \xed\xa0\x80 \xe9\x9b)");
  CHECK(in_quotes("\"\\\n") == R"("\"\\\\n")");
}

TEST_CASE("text is abridged between characters") {
  CHECK(abridged("雨の音", 9) == "雨の音");
  CHECK(abridged("雨の音", 8) == "雨の…");
}

}  // namespace
}  // namespace backlot
