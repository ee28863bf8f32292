#include "workers/media/video/assembly.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <future>
#include <map>

#include <fmt/core.h>

#include "workers/media/video/assembly/deliverable_writer.hpp"
#include "workers/media/video/assembly/mix.hpp"
#include "workers/media/video/assembly/splicer.hpp"
#include "workers/media/video/mp4_reader.hpp"

namespace backlot {
namespace {

/// One run of assemble(). It goes through the film a frame at a time, with that frame's share of the sound.
class Assembler {
public:
  Assembler(const Assembly& assembly, const std::function<void(int)>& on_progress)
      : assembly_{assembly}, on_progress_{on_progress}, splicer_{assembly.format} {
    for (const AssemblyPiece& piece : assembly.pieces) {
      if (piece.frames <= 0) throw_damaged("it has no frames");
      frames_ += piece.frames;
    }
    if (frames_ == 0) refuse_encoding("the film has no frames");
    const MediaFormat format = assembly.format;
    if (!assembly.layers.empty()) {
      const MediaFormat editing{format.fps, editing_sample_rate, format.channels};
      soundtrack_.emplace(assembly.layers, format.channels, editing.samples_to_cover(frames_), [this] { report(); });
    }
    for (const AssemblyOutput& output : assembly.outputs) {
      report();
      const int rate = writers_.emplace_back(assembly, output).sample_rate();
      mixes_.try_emplace(rate, format, rate, frames_, assembly.own_gain, soundtrack_ ? &*soundtrack_ : nullptr);
      needs_pictures_ |= output.deliverable.format != FileFormat::wav;
    }
  }

  std::vector<Warning> run() {
    for (const AssemblyPiece& piece : assembly_.pieces) add_piece(piece);
    for_each_writer([](DeliverableWriter& writer) { writer.finish(); });
    return warnings();
  }

private:
  void report() const {
    if (on_progress_) on_progress_(done_);
  }

  /// Of the frames from here on. Counting from the film's start keeps roundings from adding up.
  std::int64_t samples_for(int frames) const {
    return assembly_.format.samples_to_cover(done_ + frames) - assembly_.format.samples_to_cover(done_);
  }

  void add_piece(const AssemblyPiece& piece) {
    const Content file = piece.open();
    TrackDecoder pictures{file, AVMEDIA_TYPE_VIDEO};
    splicer_.begin_piece(file, samples_for(piece.frames), done_ + piece.frames == frames_);
    for (int index = 0;; ++index) {
      const AVFrame* const picture = needs_pictures_ ? pictures.next() : nullptr;
      const bool has_more = needs_pictures_ ? picture != nullptr : pictures.skip();
      if (has_more != (index < piece.frames)) {
        throw_damaged(fmt::format("it should have {} frames, and has {}", piece.frames,
                                  has_more ? "more" : std::to_string(index)));
      }
      if (!has_more) break;
      if (picture) check_picture(*picture);
      add_frame(picture);
    }
    splicer_.end_piece();
  }

  void check_picture(const AVFrame& picture) const {
    if (picture.format != AV_PIX_FMT_YUV420P) throw_damaged("its picture is not 8-bit 4:2:0");
    if (Size{picture.width, picture.height} == assembly_.size) return;
    throw_damaged(fmt::format("it should be {}x{}, and is {}x{}", assembly_.size.width, assembly_.size.height,
                              picture.width, picture.height));
  }

  void add_frame(const AVFrame* picture) {
    const std::vector<float> own = splicer_.take(samples_for(1));
    std::map<int, std::vector<float>> sounds;
    for (auto& [rate, mix] : mixes_) sounds[rate] = mix.add(own, done_ + 1 == frames_);
    for_each_writer([&](DeliverableWriter& writer) { writer.add(picture, sounds.at(writer.sample_rate())); });
    ++done_;
    report();
  }

  /// One call to an encoder can take many seconds. So each runs on a thread of its own, and this one goes on reporting.
  void for_each_writer(const std::function<void(DeliverableWriter&)>& action) {
    std::vector<std::future<void>> calls;  // Their destructors wait.
    calls.reserve(writers_.size());
    for (DeliverableWriter& writer : writers_) {
      calls.push_back(std::async(std::launch::async, [&action, &writer] { action(writer); }));
    }
    for (std::future<void>& call : calls) {
      while (call.wait_for(std::chrono::milliseconds{250}) != std::future_status::ready) report();
      call.get();
    }
  }

  std::vector<Warning> warnings() const {
    std::vector<Warning> warnings = soundtrack_ ? soundtrack_->warnings() : std::vector<Warning>{};
    float peak = 1;
    for (const auto& [rate, mix] : mixes_) peak = std::max(peak, mix.peak());
    // Resampling and lossy codecs overshoot a little by themselves, which no setting of the client's would mend.
    const bool was_mixed = soundtrack_ || assembly_.own_gain > 1;
    if (const double excess = 20 * std::log10(peak); was_mixed && excess >= 0.5) {
      warnings.push_back({"sound_limited",
                          fmt::format("the mix went {:.1f} dB over full scale, and was turned down there; lower the "
                                      "gains to keep its dynamics",
                                      excess),
                          "soundtrack"});
    }
    return warnings;
  }

  const Assembly& assembly_;
  const std::function<void(int)>& on_progress_;
  int frames_ = 0;
  int done_ = 0;
  bool needs_pictures_ = false;
  Splicer splicer_;
  std::optional<Soundtrack> soundtrack_;
  std::map<int, Mix> mixes_;  ///< By sample rate.
  std::deque<DeliverableWriter> writers_;
};

}  // namespace

std::vector<Warning> assemble(const Assembly& assembly, const std::function<void(int frames_done)>& on_progress) {
  ffmpeg::capture_log();
  try {
    return Assembler{assembly, on_progress}.run();
  } catch (...) {
    // Some may have been finished.
    for (const AssemblyOutput& output : assembly.outputs) {
      std::error_code ignored;
      if (std::filesystem::is_regular_file(output.path, ignored)) std::filesystem::remove(output.path, ignored);
    }
    throw;
  }
}

void extract_sound(const std::filesystem::path& mp4, const std::filesystem::path& wav) {
  const Mp4Reader video{mp4};
  const AVStream& picture = video.picture();
  const AVCodecParameters& sound = *video.sound().codecpar;
  const double fps = picture.avg_frame_rate.den > 0 ? av_q2d(picture.avg_frame_rate) : 0;
  const MediaFormat format{static_cast<int>(std::lround(fps)), sound.sample_rate, sound.ch_layout.nb_channels};
  if (format.fps <= 0 || format.sample_rate <= 0 || format.channels <= 0) throw_damaged("it does not state its rates");
  assemble({.format = format,
            .pieces = {{[&] { return Content::of_file(mp4); }, static_cast<int>(picture.nb_frames)}},
            .outputs = {{{FileFormat::wav}, wav}},
            .tags = video.tags()},
           {});
}

}  // namespace backlot
