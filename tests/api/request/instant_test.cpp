#include "api/request/instant.hpp"

#include "tests/support/catch.hpp"

namespace backlot {
namespace {

TEST_CASE("a time is Unix seconds or an ISO date") {
  constexpr std::int64_t at_ten = 1'798'192'800'000;
  for (const char* text : {"1798192800", "1798192800.0004", "2026-12-25T10:00:00Z", "2026-12-25 10:00",
                           "2026-12-25t11:00+01", "2026-12-25T15:30:00 05:30", "2026-12-24T23:00:00.000000-1100"}) {
    CAPTURE(text);
    CHECK(request::instant_in(text, "when") == at_ten);
  }
  CHECK(request::instant_in("2026-12-25", "when") == at_ten - 36'000'000);
  CHECK(request::instant_in("1798192800.25", "when") == at_ten + 250);
  CHECK(request::instant_in("0", "when") == 0);

  for (const char* text :
       {"", "yesterday", "-1", "1e9", "1.", "1798192800000", "2026-02-29", "2026-13-01", "2026-1-1", "2026-12-25T",
        "2026-12-25T24:00", "2026-12-25T10:00Zulu", "2026-12-25T10:00+1", "25/12/2026"}) {
    CAPTURE(text);
    CHECK(test::error_of([&] { request::instant_in(text, "when"); }).param == "when");
  }
}

}  // namespace
}  // namespace backlot
