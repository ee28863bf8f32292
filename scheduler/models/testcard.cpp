#include "scheduler/models/testcard.hpp"

namespace backlot::testcard {
namespace {

constexpr MediaFormat media_format{.fps = 25, .sample_rate = 48000, .channels = 2};
constexpr int canvas_multiple = 16;
constexpr int frame_stride = 8;

Work work_of(const ClipSpec& spec) {
  const int each_frame = (spec.canvas().width / canvas_multiple) * (spec.canvas().height / canvas_multiple);
  return {each_frame * (spec.frames / frame_stride + 1 + static_cast<int>(spec.inputs.size())), spec.steps,
          spec.frames};
}

}  // namespace

const ModelFamily& family() {
  using enum Parameter::Type;
  static const ModelFamily testcard{
      .name = "testcard",
      .backend = "null",
      .names = {"Testcard"},
      .format = media_format,
      .frames = {.stride = frame_stride, .offset = 1, .least = 25, .most = 251},
      .canvas = {.multiple = canvas_multiple, .short_edge = 144, .largest = {640, 360}, .max_ratio = 3},
      .inputs = {{InputRole::first_frame}},
      .parameters = {{.name = "tint",
                      .type = whole,
                      .least = 16,
                      .most = 240,
                      .usual = std::int64_t{128},
                      .by_request = true,
                      .by_profile = true,
                      .help = "The picture's chroma, where 128 is grey."},
                     {.name = "banded",
                      .type = flag,
                      .usual = false,
                      .by_request = true,
                      .lossy = true,
                      .help = "Draws the ramp in bands of eight rows."}},
      .profiles = {{.name = "testcard", .family_name = "testcard", .size = {256, 144}, .frames = 49, .steps = 2}},
      .work = work_of,
      .texts = [](const ClipSpec&) { return std::vector<std::string>{}; },
      .sound_samples = [](const ClipSpec& spec) { return media_format.samples_to_cover(spec.frames); }};
  return testcard;
}

}  // namespace backlot::testcard
