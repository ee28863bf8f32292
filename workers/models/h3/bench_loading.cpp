#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "workers/engine/timing.hpp"
#include "workers/models/h3/dit.hpp"
#include "workers/models/h3/machine_info.hpp"
#include "workers/models/h3/scratch_weights.hpp"
#include "workers/models/h3/sources.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;

/// Random weights, which go into a file as a model asks for them.
class RecordedWeights final : public tensor::WeightSource {
public:
  RecordedWeights(at::Device device, ScratchWeights& file) : random_{Sources::random(device).dit}, file_{file} {}

  bool has(const std::string& /*name*/) override { return false; }
  std::string fingerprint() const override { return random_->fingerprint(); }

  Tensor read(const std::string& name, at::IntArrayRef shape, tensor::Home home) override {
    Tensor weight = random_->read(name, shape, home);
    file_.add(name, weight);
    return weight;
  }

private:
  Sources::Source random_;
  ScratchWeights& file_;
};

}  // namespace

StageTiming time_loading(const EngineOptions& options, std::int64_t bytes, int repeats) {
  constexpr std::int64_t most_layers = 500;
  const Plan plan = Plan::of(options);
  const at::Device device =
      tensor::open_device(tensor::gpu_for(plan.machine, {}, options.share_gpu), options.cpu_threads);
  const tensor::Group group{tensor::Mesh::alone(1), device};

  DitConfig config = plan.config.dit;
  const std::int64_t block_bytes = 2 * config.width * (4 * config.heads * config.head_size + 3 * config.ffn_width);
  config.layers = std::max<std::int64_t>(1, (bytes + block_bytes / 2) / block_bytes - config.refiner_layers);
  if (config.layers > most_layers) {
    throw Failure{
        Blame::request, errc::bad_option,
        fmt::format("that takes {} of this model's blocks; ask for less, or add --synthetic-weights", config.layers)};
  }
  const auto load = [&](tensor::WeightSource& source) {
    return Dit{{source, device, plan.precisions.type()}, config, group, plan.precisions};
  };

  ScratchWeights file{"model.safetensors"};
  RecordedWeights recorded{device, file};
  load(recorded);
  const fs::path stem = file.finish().replace_extension();
  const auto time_one_load = [&] {
    if (device.is_cuda()) tensor::trim_gpu_memory(device);  // A real load has to get its memory from the driver.
    return tensor::time_calls({.stage = "load_file", .file_bytes = file.bytes()}, device, 0,
                              [&] { load(*tensor::stored_weights(stem)); });
  };
  StageTiming timing = time_one_load();
  for (int call = 0; call < repeats; ++call) timing.samples.push_back(time_one_load().first_seconds);
  return timing;
}

}  // namespace backlot::h3
