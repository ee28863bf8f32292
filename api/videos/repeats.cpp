#include "api/videos/repeats.hpp"

#include <algorithm>

#include "api/access/scopes.hpp"
#include "api/ingest/keyframes.hpp"
#include "api/ingest/references.hpp"
#include "api/videos/source_video.hpp"
#include "api/videos/stored_media.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/json.hpp"
#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

constexpr std::size_t half_length = 64;

bool is_from_first_release(const KeyedJob& earlier) { return earlier.digest.size() == half_length; }

/// Whether the order names the video that the job extends. `parent` is that video, unless it has gone.
bool names_video(const VideoReference& video, const KeyedJob& earlier, const std::optional<Job>& parent) {
  if (video.file.empty()) return video.id == earlier.job.request.delivery.follows->id;
  return !parent || parent->status.video.value().sha256 == video.file.sha256();
}

std::string place_of(const MediaSource& source) { return source.url + source.asset + source.video; }

Json names_and_scales(const std::vector<Lora>& loras) {
  Json all = Json::array();
  for (const Lora& lora : loras) all.push_back({lora.name, lora.scale});
  return all;
}

/// Compares all but the inputs, and a size that they decide.
bool has_same_settings(const Call& call, const Submission& submission, const KeyedJob& earlier) {
  const JobRequest& stored = earlier.job.request;
  JobRequest asked = submission.request;
  if (names_and_scales(asked.spec.loras) != names_and_scales(stored.spec.loras)) return false;
  asked.spec.loras = stored.spec.loras;
  if (submission.extends.empty() && submission.references.empty() &&
      !std::ranges::equal(submission.images, stored.spec.inputs, {}, &ImageInput::role, &Input::role)) {
    return false;
  }
  asked.spec.inputs = stored.spec.inputs;
  asked.delivery = stored.delivery;
  if (submission.open_framing) asked.spec.size = stored.spec.size;
  asked.priority = std::min(asked.priority, call.key.max_priority);
  bind_metadata(call.key, asked.metadata);
  return earlier.digest.starts_with(job_digest(asked, submission.seed_given, ""));
}

bool has_same_inputs(const Fetcher& fetch, Submission& submission, const ClipSpec& stored) {
  try {
    if (!submission.references.empty()) {
      prepare_references(submission, fetch);
      return identity_of(submission.request.spec).at("references") == identity_of(stored).value("references", Json{});
    }
    const std::vector<Image> images = fit_keyframes(submission, fetch);
    const auto checksum = [](const Image& image) { return sha256_hex(bytes_of(image)); };
    return submission.request.spec.size == stored.size &&
           std::ranges::equal(images, stored.inputs, {}, checksum,
                              [](const Input& input) { return input.object.sha256; });
  } catch (const Failure& failure) {
    if (failure.error().blame != Blame::request) throw;
    return false;
  }
}

/// The first release ignored colour profiles, so the pixels that it made of such a file cannot be had again.
bool has_colour_profile(std::string_view file) {
  constexpr std::string_view marks[] = {"ICC_PROFILE", "ICCP", "iCCP", "cICP", "gAMA", "cHRM", {"R03\0", 4}};
  return std::ranges::any_of(marks, [&](std::string_view mark) { return file.find(mark) != std::string_view::npos; });
}

/// It stretched the first picture to the canvas and cropped the second. One that cannot be compared counts as the same.
bool had_same_pictures(const Fetcher& fetch, const std::vector<ImageInput>& images, const ClipSpec& stored) {
  bool same = true;
  for (std::size_t i = 0; i < images.size() && same; ++i) {
    try {
      open_image(images[i], fetch, [&](const Image& image, auto file) {
        const Image fitted = i == 0 ? stretch(image, stored.canvas()) : cover(image, stored.canvas());
        same = sha256_hex(bytes_of(fitted)) == stored.inputs[i].object.sha256 || has_colour_profile(file);
      });
    } catch (const Failure& failure) {
      if (failure.error().blame != Blame::request) throw;
      same = failure.error().code == errc::download_failed;
    }
  }
  return same;
}

/// Fills in an order as the first release did. It only warned of unread fields, took no defaults from the loaded
/// model, let a size or a picture win over `target`, and gave an extension nothing but its video's profile and size.
Submission fill_in_as_first_released(Order order, ModelProfile profile, const JobRequest& stored) {
  order.refusal.reset();
  const Framing& framing = order.framing;
  const bool contested = !order.images.empty() || std::ranges::any_of(order.warnings, [](const Warning& warning) {
    return warning.param == "size" || warning.param == "width";
  });
  if (contested && (is_target(framing.ratio_field) || is_target(framing.edge_field)))
    order.framing = {.size = stored.spec.size};
  const ModelProfile& built_in = profile.family().profiles.front();
  const std::optional<EarlierVideo>& follows = stored.delivery.follows;
  if (framing.ratio && !framing.short_edge && !follows) order.framing.short_edge = profile.family().canvas.short_edge;
  if (stored.spec.size == built_in.size) profile.size = built_in.size;
  if (stored.spec.steps == built_in.steps && !profile.distilled) profile.steps = built_in.steps;
  if (!follows) return fill_in(std::move(order), {&profile, 1});

  const SourceVideo source{
      follows->id,
      {.profile = profile.name,
       .family = stored.family,
       .spec = {.size = stored.spec.size, .frames = stored.delivery.first_frame, .steps = profile.steps}}};
  return fill_in(std::move(order), {&profile, 1}, &source);
}

}  // namespace

std::string stated_digest(const Order& order) {
  Json stated{{"prompt", order.prompt}};
  // Only what was given goes in, so that a new field changes no stored digest.
  const auto add = [&](const char* name, const Json& value) {
    if (!value.empty() && value != "") stated[name] = value;  // NOLINT(readability-container-size-empty)
  };
  add("enhance_prompt", order.enhance_prompt);
  add("model", order.model);
  add("size", order.framing.size);
  add("ratio", order.framing.ratio);
  add("short_edge", order.framing.short_edge);
  add("fps", order.fps);
  add("frames", order.frames);
  add("steps", order.steps);
  add("seed", order.seed);
  stated.update(order.parameters);
  add("fit", order.fit);
  add("priority", order.priority);
  add("metadata", order.metadata);
  add("webhook_url", order.webhook_url);
  for (const ImageInput& image : order.images) {
    stated["images"].push_back(
        {frame_index_of(image.role), place_of(image), image.file.sha256(), order.shape_follows_image});
  }
  for (const ReferenceInput& each : order.references) {
    stated["references"].push_back({place_of(each), each.file.sha256(), each.start_seconds, each.sound_only,
                                    each.grouped, order.length_follows_sound});
  }
  if (order.loras) add("loras", names_and_scales(*order.loras));
  if (order.video) stated["video"] = Json::array({order.video->id, order.video->file.sha256()});
  if (order.takes > 1) add("n", order.takes);
  if (order.pause_after_step > 0) add("pause_after_step", order.pause_after_step);
  add("formats", order.formats);
  if (order.drops_references) stated["dropped"].push_back("references");
  if (order.loras && order.loras->empty()) stated["dropped"].push_back("loras");
  if (order.formats && order.formats->empty()) stated["dropped"].push_back("formats");
  if (order.refusal) stated["refused"] = true;
  return sha256_hex(to_text(stated));
}

std::string plain_digest(const Json& said) {
  const std::string half = sha256_hex(to_text(said));
  return half + half;
}

std::string job_digest(const JobRequest& request, bool seed_given, const std::string& stated) {
  Json all{request.profile,  identity_of(request.spec), seed_given,
           request.priority, request.metadata,          request.webhook_url};
  if (const auto& follows = request.delivery.follows) {
    all.push_back({{"video", follows->id}, {"frames", request.delivery.first_frame}});
  }
  if (!request.takes.empty() || request.pause_after_step > 0 || !request.formats.empty()) {
    all.push_back({request.takes.size(), request.pause_after_step, request.formats});
  }
  if (!request.original_prompt.empty()) all.push_back("enhanced");
  return sha256_hex(to_text(all)) + stated;
}

bool comes_to_the_same(const Call& call, const KeyedJob& earlier, Order order) {
  ApiContext& api = call.api;
  const JobRequest& stored = earlier.job.request;
  if (order.video.has_value() != stored.delivery.follows.has_value()) return false;
  const std::optional<Job> parent =
      order.video ? api.store.find(call.tenant, stored.delivery.follows->id).job : std::nullopt;
  if (order.video && !names_video(*order.video, earlier, parent)) return false;
  const Fetcher fetch = fetcher_for(api, call.tenant, call.key);
  const std::vector<ModelProfile> profiles = api.fleet.refine(api.settings.profiles);

  if (is_from_first_release(earlier)) {
    const auto profile = std::ranges::find(profiles, stored.profile, &ModelProfile::name);
    if (profile == profiles.end() || !(order.model.empty() || profile->answers_to(order.model))) return false;
    Submission submission = fill_in_as_first_released(std::move(order), *profile, stored);
    return has_same_settings(call, submission, earlier) && had_same_pictures(fetch, submission.images, stored.spec);
  }
  if (order.video && !parent) return false;
  const std::optional<SourceVideo> source = parent ? std::optional{as_source(*parent, call.key)} : std::nullopt;
  Submission submission = fill_in(std::move(order), profiles, source ? &*source : nullptr);
  if (submission.length_follows_sound) submission.request.spec.frames = stored.spec.frames;
  return has_same_settings(call, submission, earlier) && (source || has_same_inputs(fetch, submission, stored.spec));
}

}  // namespace backlot
