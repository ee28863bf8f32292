#include "ops/backlot/doctor/kernels.hpp"
#include "tests/support/catch.hpp"

namespace backlot::test {

TEST_CASE("the doctor shows each choice of kernel, and warns of each that was passed over") {
  const doctor::Findings findings = doctor::examine_kernels(
      {{"kernel_attention", "flash 13.50 ms, cudnn wrong, hopper hung"},
       {"kernel_warning", "attention by cudnn wrong: it is off; far off; report it\nattention by hopper hung; wait"},
       {"libtorch", "2.11.0"}});

  REQUIRE(findings.size() == 3);
  CHECK(findings[0].found == "attention: flash 13.50 ms, cudnn wrong, hopper hung");
  CHECK(findings[0].health == doctor::Health::ok);
  CHECK(findings[1].found == "attention by cudnn wrong: it is off; far off");
  CHECK(findings[1].remedy == "report it");
  CHECK(findings[2].health == doctor::Health::warning);
}

}  // namespace backlot::test
