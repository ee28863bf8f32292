// `backlot-rank stages`: one rank under the orders of ops/verify/engine.py, which is its only caller.

#include <fstream>
#include <iostream>

#include <unistd.h>

#include "scheduler/base/descriptor.hpp"
#include "scheduler/base/json.hpp"
#include "workers/engine/guards.hpp"
#include "workers/engine/merge.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/models/h3/stages.hpp"

namespace backlot::h3 {
namespace {

/// As safetensors. Bytes stay bytes, and all else becomes float32, which holds any token's number exactly.
void write_results(const std::filesystem::path& path, NamedTensors results) {
  Json header = Json::object();
  std::size_t end = 0;
  for (auto& [name, values] : results) {
    const bool bytes = values.scalar_type() == at::kByte;
    values = values.to(at::kCPU, bytes ? at::kByte : at::kFloat).contiguous();
    const std::size_t start = std::exchange(end, end + values.nbytes());
    header[name] = {{"dtype", bytes ? "U8" : "F32"}, {"shape", values.sizes().vec()}, {"data_offsets", {start, end}}};
  }
  const std::string text = to_text(header);
  const std::uint64_t length = text.size();
  std::ofstream file{path, std::ios::binary};
  file.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
  for (const auto& [name, values] : results) {
    file.write(static_cast<const char*>(values.const_data_ptr()), static_cast<std::streamsize>(values.nbytes()));
  }
  file.close();
  if (!file) throw_errno(Blame::group, errc::disk_full, "writing " + path.string() + " (TMPDIR chooses the folder)");
}

/// What a load would come to. It creates no CUDA context, and reads no weight but to check an adapter's pin.
Json plan_as_json(const Plan& plan, bool check_pins) {
  std::vector<std::string> adapters;
  for (const auto& adapter : plan.adapters()) {
    if (check_pins) adapter->sha256.get();
    adapters.push_back(adapter->file);
  }
  return {{"folder", plan.checkpoint.root.string()},
          {"name", plan.checkpoint.name()},
          {"original_layout", plan.checkpoint.layout == Layout::original},
          {"adapters", adapters},
          {"random_weights", plan.has_random_weights()},
          {"distilled", plan.distilled},
          {"steps", plan.usual_steps},
          {"ladder", plan.config.ladder},
          {"shifts", {plan.config.flow_shift, plan.config.audio_flow_shift}},
          {"sparsity", plan.sparse ? Json(plan.config.dit.sparsity) : Json()},
          {"machine", plan.machine}};
}

class StageServer {
public:
  explicit StageServer(Placement placement) : placement_{std::move(placement)} {}

  Json answer(const Json& order) {
    const std::string action = order.at("do");
    if (action == "plan") return plan_as_json(Plan::of(order.at("options")), order.at("check_pins"));
    if (action == "load") return load_or_turn(order.at("options"));

    invariant(backend_ != nullptr, "a load comes before any stage");
    NamedTensors results = tensor::with_failures([&] { return run(action, order); });
    if (placement_.rank == 0) write_results(order.at("results").get<std::string>(), std::move(results));
    // Other groups may be at work on this GPU.
    if (const at::Device device = backend_->model().group.device(); device.is_cuda()) tensor::trim_gpu_memory(device);
    return Json::object();
  }

private:
  /// A later load keeps the group, which is slow to form.
  Json load_or_turn(const EngineOptions& options) {
    if (backend_) {
      backend_->turn_to(options);
    } else {
      backend_ = load_open(options, placement_);
    }
    return {{"fingerprint", backend_->capabilities().fingerprint}, {"measured", backend_->measured()}};
  }

  NamedTensors run(const std::string& action, const Json& order) const {
    const StageRunner stages{*backend_, order.at("spec"), order.at("given").get<std::string>()};
    if (action == "encode") return stages.encode();
    if (action == "velocities") return stages.velocities(order.at("steps").get<std::vector<int>>());
    if (action == "resume") return stages.resume(order.at("steps").get<std::vector<int>>());
    if (action == "decode") return stages.decode(order.at("frame_stride"));
    invariant(action == "render", "an order names a stage");
    return stages.render();
  }

  Placement placement_;
  std::unique_ptr<OpenBackend> backend_;
};

}  // namespace

int stages_main(const Placement& placement) {
  // Libraries may print, so the answers get the standard output to themselves.
  const Descriptor answers{::dup(STDOUT_FILENO)};
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  StageServer server{placement};
  for (std::string line; std::getline(std::cin, line);) {
    Json answer;
    try {
      answer = server.answer(Json::parse(line));
    } catch (...) {
      answer = {{"error", current_error()}};
    }
    line = to_text(answer) + "\n";
    if (!answers.write_all(line.data(), line.size())) return 1;
  }
  return 0;
}

}  // namespace backlot::h3
