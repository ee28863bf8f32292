#include "api/http/message.hpp"

#include "tests/support/catch.hpp"

namespace backlot::http {
namespace {

TEST_CASE("a range is clipped to the file") {
  const auto [header, offset, length] = GENERATE(table<std::string, int, int>({{"bytes=0-0", 0, 1},
                                                                               {"bytes=90-", 90, 10},
                                                                               {"bytes=90-500", 90, 10},
                                                                               {"bytes=-30", 70, 30},
                                                                               {"bytes=-500", 0, 100},
                                                                               {"bytes=100-", 0, 0}}));
  const ByteRange range = parse_range(header, 100).value();
  CHECK((range.offset == offset && range.length == length));
}

TEST_CASE("a range that is malformed, or is several, is ignored") {
  CHECK(!parse_range(
      GENERATE("", "bytes=", "bytes=-", "bytes=5-2", "bytes=0-1,5-6", "frames=0-1", "bytes=a-b", "bytes=--1"), 100));
}

}  // namespace
}  // namespace backlot::http
