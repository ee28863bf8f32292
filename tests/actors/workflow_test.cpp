#include "actors/workflow/workflow.hpp"

#include "tests/support/catch.hpp"

namespace backlot::test {
namespace {

const JobRequest common{.spec = {.prompt = "on", .size = {64, 64}, .frames = 9, .seed = 5}};

TEST_CASE("each shot of a workflow has its place, its seed and its first frame") {
  Workflow workflow{.request = common, .session = "s", .image = StoredObject{"opening"}};
  CHECK(!workflow.next());
  std::vector<JobRequest> shots;
  for (const bool continued : {false, true, false}) {
    workflow.add_shot("a shot", continued);
    shots.push_back(workflow.next().value());
    workflow.finish_shot({.tail = StoredObject{"last"}});
  }
  CHECK(shots[1].delivery == Delivery{9, true, "s"});
  CHECK(shots[1].spec.inputs.at(0).object.key == "last");
  CHECK(shots[2].delivery == Delivery{17, false, "s"});
  CHECK(shots[2].spec.inputs.at(0).object.key == "opening");
  CHECK(shots[2].spec.seed == 7);
  CHECK(workflow.frames == 26);
}

TEST_CASE("a shot that is given a tail repeats its frames, and a cut is given none") {
  Workflow workflow{.request = common, .tail_frames = 5};
  std::vector<JobRequest> shots;
  for (const bool continued : {false, true, false}) {
    workflow.add_shot("a shot", continued);
    shots.push_back(workflow.next().value());
    workflow.finish_shot({.tail = StoredObject{"tail", 70'000}});
  }
  CHECK(shots[1].spec.inputs ==
        std::vector<Input>{{InputRole::tail, MediaKind::image, {"tail", 70'000}, {{64, 64}, 5}}});
  CHECK(shots[2].spec.inputs.empty());
  CHECK(shots[2].delivery.first_frame == 13);
}

TEST_CASE("after each cut, one shot leads to the ending") {
  Workflow workflow{.request = common, .ending = Ending{{"closing"}, 2}};
  std::vector<bool> ends;
  for (const bool continued : {false, true, true, false, false, true}) {
    workflow.add_shot("a shot", continued);
    const std::vector<Input> inputs = workflow.next().value().spec.inputs;
    ends.push_back(!inputs.empty() && inputs.back().object.key == "closing");
    workflow.finish_shot({.tail = StoredObject{"last"}});
  }
  CHECK(ends == std::vector{false, true, false, false, false, true});
}

TEST_CASE("an extension is one shot that is joined to its video") {
  const JobRequest shot = Workflow::extending({"video"}, 100, {"last"}, common).next().value();
  CHECK(shot.delivery == Delivery{100, true, "", EarlierVideo{"video"}});
  CHECK(shot.spec.seed == 5);
  CHECK(shot.frames() == 108);
}

}  // namespace
}  // namespace backlot::test
