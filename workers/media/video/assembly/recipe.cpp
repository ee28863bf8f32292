#include "workers/media/video/assembly/recipe.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "workers/media/video/assembly.hpp"

namespace backlot {
namespace {

constexpr SoundCodec pcm_24{"pcm_s24le", AV_SAMPLE_FMT_S32};

PictureCodec prores_422() {
  // This is the faster of FFmpeg's two encoders. Chroma in 4:2:2 lies on the even pixels, and no tag can say otherwise.
  return {.name = "prores_aw",
          .pixel_format = AV_PIX_FMT_YUV422P10,
          .chroma_location = AVCHROMA_LOC_LEFT,
          .options = {{"profile", std::to_string(FF_PROFILE_PRORES_STANDARD)}, {"field_order", "progressive"}}};
}

PictureCodec h265() {
  // Apple's players take only this tag.
  return {.name = "libx265",
          .tag = MKTAG('h', 'v', 'c', '1'),
          .options = {{"crf", "20"}, {"preset", "fast"}, {"x265-params", "log-level=none:open-gop=0"}}};
}

PictureCodec vp9() {
  return {.name = "libvpx-vp9", .options = {{"crf", "24"}, {"b", "0"}, {"cpu-used", "4"}, {"row-mt", "1"}}};
}

[[noreturn]] void refuse_deliverable(const Deliverable& deliverable, std::string_view why) {
  throw Failure{Blame::request, errc::unsupported_parameter,
                fmt::format("{} cannot be made: {}", deliverable.name(), why), "formats"};
}

}  // namespace

Recipe recipe_for(FileFormat format, const EncoderSettings& h264) {
  switch (format) {
    case FileFormat::prores:
      return {Muxer::Layout::quicktime, prores_422(), pcm_24};
    case FileFormat::h265:
      return {Muxer::Layout::mp4, h265(), {}};
    case FileFormat::webm:
      return {Muxer::Layout::webm, vp9(), {"libopus", AV_SAMPLE_FMT_FLT}};
    case FileFormat::wav:
      return {Muxer::Layout::wav, std::nullopt, pcm_24};
    case FileFormat::mp4:
      break;
  }
  return {Muxer::Layout::mp4, PictureCodec::of(h264), {}};
}

void check_deliverable(const Deliverable& deliverable) {
  constexpr int shortest_side = 32;
  constexpr int longest_side = 4096;  // The encoders' memory grows with the area, and is a server's.
  const Recipe recipe = recipe_for(deliverable.format, {});
  const auto need = [&](const char* encoder) {
    if (avcodec_find_encoder_by_name(encoder)) return;
    refuse_deliverable(deliverable,
                       fmt::format("this server's FFmpeg lacks the encoder {}; ask for another format", encoder));
  };
  if (recipe.picture) need(recipe.picture->name.c_str());
  need(recipe.sound.name);

  if (deliverable.size == Size{}) return;
  if (!recipe.picture) refuse_deliverable(deliverable, "it has no picture; leave out the size");
  const auto [width, height] = deliverable.size;
  if (std::min(width, height) < shortest_side || std::max(width, height) > longest_side) {
    refuse_deliverable(deliverable, fmt::format("each side must be from {} to {}", shortest_side, longest_side));
  }
  if (width % 2 != 0 || height % 2 != 0) {
    refuse_deliverable(deliverable,
                       fmt::format("both sides must be even, such as {}x{}", width + width % 2, height + height % 2));
  }
}

}  // namespace backlot

/// LeakSanitizer asks for this by name. x265 3.5 loses about a kilobyte whenever it is opened, whoever opens it.
extern "C" const char*
__lsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
  return "leak:libx265.so";
}
