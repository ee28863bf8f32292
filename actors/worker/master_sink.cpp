#include "actors/worker/sink.hpp"
#include "workers/media/image/resize.hpp"
#include "workers/media/video/master.hpp"
#include "workers/media/video/previews.hpp"

namespace backlot {
namespace {

/// Encodes a clip, or the part of it that is a shot, both as an MP4 and as a master. Whatever is slow to make comes of
/// the master later, where it holds no GPU.
class MasterSink : public Sink {
public:
  MasterSink(caf::actor_config& config, const Worker& worker, const Job& job, caf::actor owner)
      : Sink{config, worker, job, std::move(owner)},
        objects_{*worker.objects},
        settings_{worker.settings.encoder},
        lease_{job.status.lease()},
        spec_{job.request.spec},
        is_shot_{job.request.is_shot()},
        trim_{is_shot_ ? job.request.delivery.trim : Trim{0, spec_.frames}},
        master_file_{std::filesystem::path{scratch_file()}.replace_extension(".mkv")} {}

private:
  caf::message_handler start() override {
    guarded([this] {
      encoder_.emplace(scratch_file(), spec_.size, spec_.format, settings_, tags());
      master_.emplace(master_file_, spec_.size, spec_.format);
    });
    return {[this](const rank::Audio& audio) { guarded([&] { encode_sound(audio.samples.as<float>()); }); },
            [this](const rank::Frames& frames) { guarded([&] { encode(frames.pixels.as<std::uint8_t>()); }); }};
  }

  std::vector<float> trimmed_sound(std::span<const float> samples) const {
    const MediaFormat& format = spec_.format;
    const std::size_t made = samples.size() / format.channels;
    const std::size_t first = std::min<std::size_t>(made, format.samples_to_cover(trim_.skipped));
    const std::size_t count = std::min<std::size_t>(made - first, format.samples_to_cover(trim_.frames));
    std::vector<float> kept;
    for (int channel = 0; channel < format.channels; ++channel) {
      std::ranges::copy(samples.subspan(channel * made + first, count), std::back_inserter(kept));
    }
    return kept;
  }

  void encode_sound(std::span<const float> samples) {
    const std::vector<float> kept = is_shot_ ? trimmed_sound(samples) : std::vector<float>{};
    if (is_shot_) samples = kept;
    measure_sound(samples);
    encoder_.value().add_audio(samples);
    master_.value().add_audio(samples);
  }

  void encode(std::span<const std::uint8_t> pixels) {
    const std::size_t bytes = frame_bytes(spec_.size);
    if (pixels.size() > (spec_.frames - frames_) * bytes || pixels.size() % bytes != 0) {
      throw Failure{Blame::group, errc::encoder_failed, "the model made too many frames"};
    }
    for (; !pixels.empty(); pixels = pixels.subspan(bytes)) take_frame(frames_++ - trim_.skipped, pixels.first(bytes));
    tell(owner(), rank::ChunkEncoded{});
    if (frames_ < spec_.frames) return;
    encoder_.value().finish();
    master_.value().finish();
    upload([this] { return store(); });
  }

  void take_frame(int number, std::span<const std::uint8_t> frame) {
    if (number < 0 || number >= trim_.frames) return;
    encoder_.value().add_frames(frame);
    master_.value().add_frames(frame);
    if (is_shot_ && number == trim_.frames - 1) last_frame_ = centred(to_rgb(spec_.size, frame), spec_.canvas());
  }

  SinkStored store() {
    SinkStored stored{objects_.put_file(attempt_key(lease_, "video.mp4"), scratch_file())};
    stored.master = objects_.put_file(attempt_key(lease_, is_shot_ ? "master.mkv" : "unfinished.mkv"), master_file_);
    const std::string_view pixels{reinterpret_cast<const char*>(last_frame_.rgb.data()), last_frame_.rgb.size()};
    if (is_shot_) stored.tail = objects_.put(attempt_key(lease_, "last.rgb"), pixels);
    return stored;
  }

  void on_exit() override {
    encoder_.reset();
    master_.reset();
    std::error_code ignored;
    std::filesystem::remove(master_file_, ignored);
    Sink::on_exit();
  }

  ObjectStore& objects_;
  EncoderSettings settings_;
  Lease lease_;
  ClipSpec spec_;
  bool is_shot_;
  Trim trim_;
  std::filesystem::path master_file_;
  std::optional<Mp4Encoder> encoder_;
  std::optional<MasterWriter> master_;
  int frames_ = 0;
  Image last_frame_;
};

}  // namespace

caf::actor spawn_master_sink(caf::actor_system& system, const Worker& worker, const Job& job, const caf::actor& owner) {
  return system.spawn<MasterSink, caf::detached>(worker, job, owner);
}

}  // namespace backlot
