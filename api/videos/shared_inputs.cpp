#include "api/videos/shared_inputs.hpp"

#include "actors/runtime/log.hpp"
#include "api/videos/staging.hpp"
#include "scheduler/base/json.hpp"
#include "storage/jobs/kept_objects.hpp"

namespace backlot {
namespace {

/// A shared upload is known by its field, which spares reading it again for each request.
Json identity_of(const MediaSource& source) {
  return {source.param, source.url, source.asset, source.video, source.is_default ? "" : source.file.sha256()};
}

std::string circumstances_of(const Submission& submission) {
  const ClipSpec& spec = submission.request.spec;
  Json all{submission.request.profile, spec.size, spec.canvas_multiple, submission.fit};
  if (const auto& open = submission.open_framing) all.push_back({open->ratio, open->short_edge, open->ratio_field});
  for (const ImageInput& image : submission.images) all.push_back({identity_of(image), frame_index_of(image.role)});
  for (const ReferenceInput& each : submission.references) {
    all.push_back({identity_of(each), each.start_seconds, each.sound_only, each.needs_sound, each.grouped, spec.frames,
                   spec.format, spec.parameters, submission.length_follows_sound});
  }
  return to_text(all);
}

}  // namespace

SharedInputs::~SharedInputs() {
  try {
    std::vector<std::string> keys;
    for (const auto& [checksum, object] : kept_)
      keys.push_back(object.key);  // NOLINT(performance-inefficient-vector-operation)
    abandon_inputs(call_.api.store.scripts(), keys);
  } catch (const std::exception& problem) {
    logging::warning("any inputs that no job came of will be removed in a day: {}", problem.what());
  }
}

StoredObject SharedInputs::keep(const Content& content) {
  const std::string checksum = content.sha256();
  if (mode_ == Mode::check) return {.bytes = content.size(), .sha256 = checksum};
  if (const auto found = kept_.find(checksum); found != kept_.end()) return found->second;
  return kept_[checksum] = share_input(call_.api.store.scripts(), call_.api.objects, content);
}

void SharedInputs::complete(Submission& submission) {
  JobRequest& request = submission.request;
  add_lora_files(request.spec.loras);
  if (submission.images.empty() && submission.references.empty()) return;
  const std::string circumstances = circumstances_of(submission);
  if (const auto found = prepared_.find(circumstances); found != prepared_.end()) {
    const Prepared& prepared = found->second;
    request.spec.inputs = prepared.inputs;
    request.spec.size = prepared.size;
    if (submission.length_follows_sound) request.spec.frames = prepared.frames;
    std::ranges::copy(prepared.warnings, std::back_inserter(request.warnings));
    return;
  }
  if (const auto found = refused_.find(circumstances); found != refused_.end()) throw Failure{found->second};
  const auto earlier_warnings = std::ssize(request.warnings);
  try {
    StagedInputs{call_, submission}.store(request, [this](const Content& content) { return keep(content); });
  } catch (const Failure& failure) {
    refused_[circumstances] = failure.error();  // Or each request that names a dead link would wait for it.
    throw;
  }
  prepared_[circumstances] = {request.spec.inputs,
                              request.spec.size,
                              request.spec.frames,
                              {request.warnings.begin() + earlier_warnings, request.warnings.end()}};
}

void SharedInputs::add_lora_files(std::vector<Lora>& loras) {
  for (Lora& lora : loras) {
    if (!loras_.contains(lora.name)) {
      std::vector one{lora};
      find_lora_files(call_.api, one);
      loras_[lora.name] = one.front();
    }
    const double scale = lora.scale;
    lora = loras_[lora.name];
    lora.scale = scale;
  }
}

void find_lora_files(ApiContext& api, std::vector<Lora>& loras) {
  const auto is_kept = [&](const StoredObject& file) {
    return !file.key.empty() && use_lora_file(api.store.scripts(), file);
  };
  for (Lora& lora : loras) {
    if (is_kept(lora.weights) && (!lora.settings || is_kept(*lora.settings))) continue;
    std::vector<Lora> one{{lora.name, lora.scale}};
    api.loras.resolve(one);
    lora = one.front();
  }
}

}  // namespace backlot
