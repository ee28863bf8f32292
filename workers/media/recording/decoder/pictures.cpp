#include <algorithm>
#include <cmath>

#include "workers/media/recording/decoder/painter.hpp"
#include "workers/media/recording/decoder/tracks.hpp"

namespace backlot::recording {
namespace {

/// Tells from which of the excerpt's frames on each of a stream's is shown. Nothing is blended.
class FrameClock {
public:
  FrameClock(const AVStream& stream, const Excerpt& excerpt) : stream_{stream}, excerpt_{excerpt} {
    for (const AVRational stated : {stream.r_frame_rate, stream.avg_frame_rate}) {
      if (stated.num > 0 && stated.den > 0) rate_ = av_q2d(stated);
    }
  }

  /// Evenly spaced frames go by their numbers, as in the models' references, since containers round their times.
  /// Others go by their times, which keeps them with their sound.
  int slot_of(const AVFrame& frame) {
    constexpr double rounding_seconds = 0.002;
    const std::int64_t timestamp = frame.best_effort_timestamp;
    const double timed = timestamp == AV_NOPTS_VALUE ? number_ + 1 : seconds_into(stream_, timestamp) * rate_;
    const bool is_even = std::abs(timed - std::round(timed)) < rounding_seconds * rate_;
    number_ = std::max(number_, is_even ? std::round(timed) : timed);
    return slot_at(number_);
  }

  /// Where the last frame so far ends.
  int end() const {
    const double stated = static_cast<double>(stream_.duration) * av_q2d(stream_.time_base) * rate_;
    return slot_at(number_ == std::round(number_) || stated <= number_ ? number_ + 1 : stated);
  }

private:
  int slot_at(double number) const {
    const int fps = excerpt_.format.fps;
    const double slot = std::floor(number * (fps / rate_) - excerpt_.start_seconds * fps + 0.5);
    return static_cast<int>(std::clamp<double>(slot, 0, excerpt_.frames + 1));
  }

  const AVStream& stream_;
  Excerpt excerpt_;
  double rate_ = 24;
  double number_ = -1;
};

}  // namespace

void read_pictures(Container& file, AVStream& stream, const Task& task, Recording& found) {
  const int most = task.excerpt.frames;
  Painter paint{stream};
  FrameClock clock{stream, task.excerpt};
  ffmpeg::Owned<AVFrame> shown;
  int& count = found.shape.frames;
  const auto show_until = [&](int slot) {
    if (!shown || std::min(slot, most) <= count) return;
    const Image image = task.writes ? paint(*shown, task.size) : Image{};
    for (; count < std::min(slot, most); ++count) write_output(image.rgb.data(), image.rgb.size());
  };

  if (task.excerpt.start_seconds > 0) file.seek(stream, task.excerpt.start_seconds);
  const bool stopped = file.decode(stream, [&](const AVFrame& frame) {
    if (!shown) found.shape.size = paint.shown_size(frame);
    const int slot = clock.slot_of(frame);
    show_until(slot);
    shown = ffmpeg::own(av_frame_clone(&frame));
    return slot <= most;
  });
  show_until(clock.end());
  found.goes_on |= stopped || clock.end() > most;
}

}  // namespace backlot::recording
