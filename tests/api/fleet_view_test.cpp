#include "api/fleet_view.hpp"

#include "storage/objects/folder_store.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot {
namespace {

TEST_CASE("an overview that arrives late does not undo a newer one") {
  const test::TempDir folder;
  FolderStore objects{folder.path()};
  FleetView fleet{objects, 0};
  constexpr Instant now = 1'000'000'000;
  Group group{.report = {.id = "g0", .profile = "h3", .model = Capabilities{.max_rows = 100}}, .deadline = now + 1000};
  fleet.update(Overview{.now = now, .groups = {group}});

  SECTION("it is ignored") {
    fleet.update(Overview{.now = now - 200});
    CHECK(fleet.model("h3"));
  }
  SECTION("a clock that was set back does not freeze the view") {
    fleet.update(Overview{.now = now - 3'600'000});
    CHECK_FALSE(fleet.model("h3"));
  }
}

}  // namespace
}  // namespace backlot
