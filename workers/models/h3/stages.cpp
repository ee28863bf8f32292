#include "workers/models/h3/stages.hpp"

#include <chrono>

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>
#include <fmt/core.h>

#include "workers/engine/quiet_listener.hpp"
#include "workers/models/h3/clip.hpp"

namespace backlot::h3 {
namespace {

/// Keeps what rank 0 is handed.
class MediaKeeper final : public tensor::QuietListener {
public:
  using Clock = std::chrono::steady_clock;

  MediaKeeper(Size size, int frame_stride) : frame_bytes_{frame_bytes(size)}, frame_stride_{frame_stride} {}

  /// After the first step and after the last.
  const std::vector<std::vector<std::byte>>& resume_points() const { return resume_points_; }
  Clock::time_point last_step() const { return last_step_; }

  NamedTensors media() const {
    if (frames_.empty()) return {};
    return {{"sound", at::tensor(sound_).view({media_format.channels, -1})}, {"frames", at::stack(frames_)}};
  }

private:
  void step_finished(int step) override {
    step_ = step;
    last_step_ = Clock::now();
  }
  bool wants_resume_point() override { return step_ == 1; }
  void resume_point(int /*step*/, std::span<const std::byte> state) override {
    resume_points_.emplace_back(state.begin(), state.end());
  }
  void audio(std::span<const float> samples) override { sound_.assign(samples.begin(), samples.end()); }
  void frames(std::span<const std::uint8_t> pixels) override {
    for (; !pixels.empty(); pixels = pixels.subspan(frame_bytes_)) {
      if (frames_seen_++ % frame_stride_ != 0) continue;
      auto* const frame = const_cast<std::uint8_t*>(pixels.data());
      frames_.push_back(at::from_blob(frame, {static_cast<std::int64_t>(frame_bytes_)}, at::kByte).clone());
    }
  }

  std::size_t frame_bytes_;
  int frame_stride_;
  int frames_seen_ = 0;
  int step_ = 0;
  Clock::time_point last_step_;
  std::vector<std::vector<std::byte>> resume_points_;
  std::vector<float> sound_;
  std::vector<Tensor> frames_;
};

/// Stops a render after one step, which leaves rank 0 a resume point.
class OneStep final : public tensor::QuietListener {
public:
  const std::vector<std::byte>& state() const { return state_; }

private:
  bool should_stop() override { return stepped_; }
  void step_finished(int /*step*/) override { stepped_ = true; }
  void resume_point(int /*step*/, std::span<const std::byte> state) override {
    state_.assign(state.begin(), state.end());
  }

  bool stepped_ = false;
  std::vector<std::byte> state_;
};

void add_rows(NamedTensors& results, int step, const Latents& rows) {
  results[fmt::format("video.{}", step)] = rows.video.cpu();
  results[fmt::format("audio.{}", step)] = rows.audio.cpu();
}

}  // namespace

StageRunner::StageRunner(OpenBackend& backend, const ClipSpec& request, const std::filesystem::path& given)
    : backend_{&backend}, model_{&backend.model()}, spec_{backend.with_defaults(request)}, given_{given} {
  if (given_.tensors().contains("picture")) spec_.add_keyframe(InputRole::first_frame);
  family().check(spec_, backend.capabilities().few_step_weights);
  tokenized_ = PromptTokens::of(spec_, backend.tokenizer());
  schedule_ = backend.schedule_of(spec_);
}

Tensor StageRunner::given(const std::string& name) const {
  return tensor::upload(tensor::view_of(given_.at(name), name), model_->group.device(), at::kFloat);
}

Latents StageRunner::rows_after(int steps) const {
  return {given(fmt::format("video.{}", steps)), given(fmt::format("audio.{}", steps))};
}

InputBytes StageRunner::inputs() const {
  if (spec_.inputs.empty()) return {};
  const std::span<const std::byte> bytes = given_.at("picture").bytes;
  const InputBytes pixels{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  check_inputs(family(), spec_, pixels);
  return pixels;
}

NamedTensors StageRunner::encode() const {
  const PackedSequence sequence = PackedSequence::of(spec_, tokenized_);
  NamedTensors results{{"tokens", at::tensor(tokenized_.tokens)},
                       {"positions", at::tensor(sequence.positions).view({-1, 3})},
                       {"schedule", at::stack({at::tensor(schedule_.video), at::tensor(schedule_.audio)})}};
  add_rows(results, 0, model_->noise(spec_));

  std::vector<ImageFeatures> shown;
  if (const std::vector<InputMedia> media = InputMedia::of(spec_, inputs()); !media.empty()) {
    results["input_rows"] = model_->input_rows(spec_, media).front();
    const ImageFeatures own = model_->features_of(media.front());
    results["vision"] = at::cat({own.embeddings.unsqueeze(0), at::stack(own.deepstack)});
    const std::vector<Tensor> theirs = given("vision").to(model_->precisions.type()).unbind();
    shown.push_back({theirs.front(), {theirs.begin() + 1, theirs.end()}});
  }
  results["text"] = model_->text(tokenized_, shown);
  return results;
}

NamedTensors StageRunner::velocities(std::span<const int> steps) const {
  const auto [dit, updates] = model_->denoiser();
  const Dit::Conditioning conditioning =
      dit.condition(PackedSequence::of(spec_, tokenized_), dit.refine(given("text").to(model_->precisions.type())),
                    spec_.inputs.empty() ? std::vector<Tensor>{} : std::vector{given("input_rows")},
                    model_->partition->ada_ln.table(schedule_, updates));
  NamedTensors results;
  for (const int step : steps) add_rows(results, step, velocity(conditioning, step));
  return results;
}

Latents StageRunner::velocity(const Dit::Conditioning& conditioning, int step) const {
  const auto run = [&](int at, Dit::Shortcut* shortcut = nullptr) {
    return model_->partition->dit.velocity(rows_after(at), conditioning, at, shortcut);
  };
  if (const Work work = family().work(spec_); work.skips(step)) {
    int whole = step;
    while (work.skips(whole)) --whole;
    Dit::Shortcut shortcut;
    run(whole, &shortcut);
    shortcut.use = Dit::Shortcut::Use::take;
    return run(step, &shortcut);
  }
  if (!is_multistep(spec_) || step == 0) return run(step);

  // The solver's own step before this one leaves it the estimate that it draws on. Its rows are then replaced.
  const Latents rows = rows_after(step);
  Solver solver{rows_after(step - 1), /*multistep=*/true};
  solver.step(run(step - 1), schedule_, step - 1);
  const Tensor flat = Solver{rows}.values();
  solver = Solver::restored(at::cat({flat, solver.values().slice(0, flat.numel())}).cpu(), rows.video.sizes(),
                            rows.audio.sizes(), model_->group.device());
  solver.step(run(step), schedule_, step);
  return {(solver.latents().video - rows.video) / (schedule_.video[step] - schedule_.video[step + 1]),
          (solver.latents().audio - rows.audio) / (schedule_.audio[step] - schedule_.audio[step + 1])};
}

NamedTensors StageRunner::decode(int frame_stride) const {
  MediaKeeper keeper{spec_.size, frame_stride};
  Clip clip{*model_, spec_, {tokenized_, {}, schedule_, model_->denoiser()}, Solver{rows_after(spec_.steps)}};
  clip.render(keeper, spec_.steps).decode(tensor::Render::Sound::decoded);
  return keeper.media();
}

NamedTensors StageRunner::render() const {
  using Seconds = std::chrono::duration<float>;
  MediaKeeper keeper{spec_.size, 1};
  const auto start = MediaKeeper::Clock::now();
  backend_->render(spec_, inputs(), {}, keeper);
  const Seconds decoding = MediaKeeper::Clock::now() - keeper.last_step();

  NamedTensors results = keeper.media();
  results["seconds"] = at::tensor({Seconds{keeper.last_step() - start}.count(), decoding.count()});
  for (const std::vector<std::byte>& bytes : keeper.resume_points()) {
    const auto [step, rows] = read_resume_point(bytes);
    add_rows(results, step, rows);
  }
  return results;
}

NamedTensors StageRunner::resume(std::span<const int> steps) const {
  NamedTensors results;
  for (const int step : steps) {
    if (step == 0) continue;
    const Latents before = rows_after(step);
    const Tensor values = Solver{before}.values().cpu();
    const std::vector<std::byte> point =
        tensor::write_resume(render_identity(model_->fingerprint, spec_), step,
                             {values.const_data_ptr<float>(), static_cast<std::size_t>(values.numel())});
    OneStep listener;
    backend_->render(spec_, inputs(), point, listener);
    if (listener.state().empty()) continue;
    const Latents after = read_resume_point(listener.state()).second;
    add_rows(results, step, {after.video - before.video.cpu(), after.audio - before.audio.cpu()});
  }
  return results;
}

std::pair<int, Latents> StageRunner::read_resume_point(std::span<const std::byte> bytes) const {
  const LatentShape shape = LatentShape::of(spec_);
  const std::array<std::int64_t, 2> video{shape.video_rows(), model_->config.dit.video_row_width()};
  const std::array<std::int64_t, 2> audio{shape.audio_rows(), model_->config.dit.audio_channels};
  const tensor::ResumePoint point = tensor::read_resume(
      bytes, render_identity(model_->fingerprint, spec_), spec_.steps,
      [&](int) { return Solver::size_for(video[0] * video[1] + audio[0] * audio[1], is_multistep(spec_)); });
  return {point.step, Solver::restored(at::tensor(point.values), video, audio, at::kCPU).latents()};
}

}  // namespace backlot::h3
