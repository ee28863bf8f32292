// backlot-media TASK: decodes one video or sound. `backlot` starts it; it is not for running by hand.

#include <cstdio>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/media/limits.hpp"
#include "workers/media/recording/decoder/tracks.hpp"

namespace backlot::recording {
namespace {

Recording read_recording(const Task& task) {
  if (task.passage) return read_passage(task, *task.passage);
  Recording found{.kind = MediaKind::audio, .shape = {.frames = 0}};
  Container for_pictures{task};
  found.seconds = for_pictures.seconds();
  if (AVStream* const pictures = for_pictures.stream(AVMEDIA_TYPE_VIDEO); pictures && !task.excerpt.sound_only) {
    found.kind = MediaKind::video;
    read_pictures(for_pictures, *pictures, task, found);
  }
  if (for_pictures.stream(AVMEDIA_TYPE_AUDIO)) {
    Container for_sound{task};
    read_sound(for_sound, *for_sound.stream(AVMEDIA_TYPE_AUDIO), task, found);
  } else if (found.kind == MediaKind::audio) {
    refuse(task.excerpt.sound_only ? "the file has no sound; send one that has"
                                   : "the file holds neither a picture nor a sound");
  }
  return found;
}

Json answer(const char* task) {
  try {
    try {
      return read_recording(Json::parse(task));
    } catch (const std::bad_alloc&) {
      refuse(fmt::format("the file takes over {} GiB to decode; export it smaller", max_recording_memory >> 30));
    }
  } catch (...) {
    return {{"error", current_error()}};
  }
}

}  // namespace

void write_output(const void* data, std::size_t bytes) {
  static const Descriptor output{output_fd};
  if (!output.write_all(data, bytes)) throw_errno(Blame::group, errc::out_of_memory, "keeping a decoded reference");
}

}  // namespace backlot::recording

int main(int argc, char** argv) {
  using namespace backlot;
  if (argc != 2 || argv[1][0] != '{') {
    std::fputs("backlot-media is started by `backlot serve`; see `backlot --help`\n", stderr);
    return 2;
  }
  limit_decoder(max_recording_memory, max_recording_time);
  try {
    const std::string text = to_text(recording::answer(argv[1]));
    return Descriptor{recording::answer_fd}.write_all(text.data(), text.size()) ? 0 : 1;
  } catch (...) {
    return 1;
  }
}
