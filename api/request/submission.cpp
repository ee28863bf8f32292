#include "api/request/submission.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot {
namespace {

using request::excerpt;
using request::refuse;

const ModelProfile& find_profile(std::string_view model, std::span<const ModelProfile> profiles) {
  std::string known;
  for (const ModelProfile& profile : profiles) {
    if (profile.answers_to(model)) return profile;
    known += (known.empty() ? "" : ", ") + profile.name;
    for (const std::string& name : profile.names()) known += name == profile.name ? "" : ", " + name;
  }
  if (const ModelProfile* const unserved = builtin_profile_for(model)) {
    known += fmt::format(", or a server that has --profile {} with those weights", unserved->name);
  }
  refuse(errc::model_not_found, "model",
         fmt::format("there is no model '{}' here; use one of {}", excerpt(model), known));
}

std::string default_model(std::span<const ModelProfile> profiles, const SourceVideo* source) {
  // A model for references cannot continue its own videos.
  if (!source || source->request.spec.has_references())
    return profiles.front().aliases.empty() ? profiles.front().name : profiles.front().aliases.front();
  // The name may have passed to another profile since.
  const JobRequest& parent = source->request;
  return find_profile(parent.profile, profiles).answers_to(parent.model) ? parent.model : parent.profile;
}

/// The profile that can run the order, if the one that it names cannot.
const ModelProfile* other_profile_for(Order& order, const ModelProfile& named, std::span<const ModelProfile> profiles) {
  if (named.takes_references() && order.images_are_bare) {
    for (ImageInput& image : std::exchange(order.images, {}))
      order.references.push_back({std::move(image), 0, false, false, true});
    order.shape_follows_image = false;
  }
  if (named.takes_references() != order.references.empty()) return nullptr;
  if (order.references.empty()) {
    refuse(
        errc::unsupported_task, order.images.empty() ? "references" : order.images.front().param,
        fmt::format("{} makes clips only from references; send some in references, or for a prompt alone, a first or "
                    "last frame or an extension use a server that also has --profile {}, and that model",
                    named.name, named.family().profiles.front().name));
  }
  const auto fits = [&](const ModelProfile& each) {
    return each.takes_references() && &each.family() == &named.family();
  };
  if (const auto served = std::ranges::find_if(profiles, fits); served != profiles.end()) return &*served;
  const auto& built_in = named.family().profiles;
  const auto possible = std::ranges::find_if(built_in, &ModelProfile::takes_references);
  refuse(errc::unsupported_task, order.references.back().param,
         possible == built_in.end()
             ? "this model takes no references; choose another"
             : fmt::format("this request has references (Ref2VA), and this server has no model for them; start it with "
                           "--profile {} as well, or send at most a first and a last frame",
                           possible->name));
}

/// Whether a name is that of one way to run a model, and not of the model as such.
bool names_a_variant(const std::string& model, const ModelProfile& profile) {
  const ModelFamily& family = profile.family();
  return std::ranges::count(family.names, model) == 0 && !model.starts_with("sora-") && model != "default" &&
         profile.name != family.profiles.front().name;
}

int steps_for(std::int64_t asked, const ModelProfile& profile, std::vector<Warning>& warnings) {
  constexpr const char* name = "num_inference_steps";
  const auto reject = [&](const std::string& expected) {
    refuse(errc::invalid_value, name, fmt::format("{} must be {}, not {}", name, expected, asked));
  };
  if (!profile.distilled) {
    if (asked < 1 || asked > request_limits::steps) reject(fmt::format("from 1 to {}", request_limits::steps));
    return static_cast<int>(asked);
  }
  if (asked == profile.steps + 1) {  // Some stacks count the points of the schedule, not the runs between them.
    warnings.push_back(
        {"steps_adjusted",
         fmt::format("{} was read as the {} transformer runs of this distilled model", asked, profile.steps), name});
  } else if (asked != profile.steps) {
    reject(fmt::format("{}, the only count that this distilled model was trained for", profile.steps));
  }
  return profile.steps;
}

/// Steps and parameters suit only the model that they were chosen for.
void inherit(Order& order, const JobRequest& parent, const ModelProfile& profile) {
  if (!order.priority) order.priority = parent.priority;
  if (order.metadata.empty()) order.metadata = parent.metadata;
  if (profile.name != parent.profile) return;
  if (!order.steps && !profile.distilled) order.steps = parent.spec.steps;
  order.parameters = order.parameters.over(parent.spec.parameters);
  if (order.loras) return;
  order.loras.emplace();
  for (const Lora& lora : parent.spec.loras) order.loras->push_back({lora.name, lora.scale});
}

/// An extension keeps its video's rate, which was not known when its seconds were counted in frames.
void keep_rate(Order& order, const ModelFamily& family, int fps) {
  if (order.fps && *order.fps != fps) {
    refuse(errc::invalid_value, "fps", fmt::format("an extension keeps its video's rate, {}; leave fps out", fps));
  }
  order.fps = fps;
  if (!order.seconds) return;
  order.frames = family.frames_for(*order.seconds, fps);
  if (order.frames) return;
  refuse(
      errc::invalid_value, "seconds",
      fmt::format("at its video's {} frames a second, seconds must be {}", fps, family.frames.range_in_seconds(fps)));
}

void check_inputs(const Order& order, const ModelFamily& family) {
  if (order.loras && !order.loras->empty() && !family.takes_loras) {
    refuse(errc::unsupported_parameter, "loras", "this model takes no LoRAs; send the request without them");
  }
  if (!order.references.empty() && order.fit) {
    refuse(errc::unsupported_parameter, "fit",
           "fit is for first and last frames, and references keep their own shapes; leave it out");
  }
  if (std::ssize(order.references) > family.references.most) {
    refuse(
        errc::invalid_value, order.references.back().param,
        fmt::format("there are {} references, and {} are the most", order.references.size(), family.references.most));
  }
  for (const ImageInput& image : order.images) {
    if (family.takes(image.role)) continue;
    refuse(errc::unsupported_parameter, image.param,
           fmt::format("this model takes no {}; send the request without {}", name_of(image.role), image.param));
  }
}

/// The two parts are joined packet by packet, so their formats must be the same.
void check_source(const std::string& model, const ModelFamily& family, const JobRequest& parent) {
  if (family.name == parent.family && family.takes(InputRole::first_frame)) return;
  refuse(errc::invalid_value, "model",
         fmt::format("{} cannot continue a video of {}; leave model out, or send the video's last frame to "
                     "POST /v1/videos as first_frame",
                     model, parent.model));
}

/// Gives the clip its video's size, or refuses what an extension cannot have.
void fit_to_source(JobRequest& job, const Order& order, const ModelFamily& family, const SourceVideo& source) {
  if (!order.images.empty() || !order.references.empty()) {
    const std::string& param = order.images.empty() ? order.references.front().param : order.images.front().param;
    refuse(errc::unsupported_parameter, param,
           fmt::format("an extension starts from its video's last frame; send the request without {}", param));
  }
  const bool has_soundtrack = source.request.spec.format != job.spec.format;
  if (has_soundtrack || !job.formats.empty()) {
    refuse(errc::unsupported_parameter, has_soundtrack ? "video" : "formats",
           fmt::format(
               R"({}; POST /v1/sequences takes it as a shot, {{"video": "{}"}}, and then one with "join": "continue")",
               has_soundtrack ? "a video with a soundtrack cannot be extended" : "an extension has no other formats",
               source.id));
  }
  const Size size = job.spec.size = source.request.spec.size;
  if (const std::string param = field_against(order.framing, size, family.canvas); !param.empty()) {
    refuse(errc::invalid_value, param,
           fmt::format("an extension keeps its video's size, {}x{}; leave {} out", size.width, size.height, param));
  }
  const double seconds = job.spec.format.seconds_of(source.request.frames() + job.spec.frames - 1);
  if (seconds > request_limits::extended_seconds) {
    refuse(errc::invalid_value, "seconds",
           fmt::format("the video would last {:.1f} s, and extensions end at {} s; to go on, send its last frame to "
                       "POST /v1/videos as first_frame",
                       seconds, request_limits::extended_seconds));
  }
}

/// A length is rounded up by less than a second, so rounding down gives back the whole number that was asked for.
int whole_seconds(const JobRequest& job, const SourceVideo* source) {
  const int own = job.spec.frames / job.spec.format.fps;
  if (!source) return own;
  const JobRequest& parent = source->request;
  return own + (parent.whole_seconds > 0 ? parent.whole_seconds : parent.frames() / job.spec.format.fps);
}

}  // namespace

const ModelFamily& family_of_model(std::string_view model, std::span<const ModelProfile> profiles) {
  const auto found = std::ranges::find_if(profiles, [&](const ModelProfile& each) { return each.answers_to(model); });
  if (found != profiles.end()) return found->family();
  const ModelProfile* const unserved = builtin_profile_for(model);
  return (unserved ? *unserved : profiles.front()).family();
}

Submission fill_in(Order order, std::span<const ModelProfile> profiles, const SourceVideo* source) {
  invariant(!profiles.empty(), "the API has a default profile");
  std::string model = order.model.empty() ? default_model(profiles, source) : order.model;
  const ModelProfile& named = find_profile(model, profiles);
  if (order.refusal) throw Failure{*order.refusal};
  const ModelProfile* const other =
      source && !order.references.empty() ? nullptr : other_profile_for(order, named, profiles);
  const ModelProfile& profile = other ? *other : named;
  if (other && names_a_variant(model, named)) {
    if (!order.model.empty()) {
      order.warnings.push_back({"model_changed",
                                fmt::format("{} takes no references, so {} makes this clip", model, profile.name),
                                "model"});
    }
    model = profile.name;
  }
  if (order.references.empty()) order.parameters.values.erase("reference_resize_mode");
  const ModelFamily& family = profile.family();
  if (source) {
    check_source(model, family, source->request);
    keep_rate(order, family, source->request.spec.format.fps);
    inherit(order, source->request, profile);
  }
  check_inputs(order, family);

  const bool enhance_prompt = order.enhance_prompt.value_or(false);
  if (enhance_prompt) order.original_prompt = order.prompt;
  JobRequest job{.profile = profile.name,
                 .family = family.name,
                 .model = model,
                 .priority = order.priority.value_or(Priority::normal),
                 .spec = {.prompt = std::move(order.prompt),
                          .size = profile.size,
                          .frames = order.frames.value_or(profile.frames),
                          .steps = profile.steps,
                          .seed = order.seed.value_or(0),
                          .parameters = family.without_needless(order.parameters),
                          .loras = order.loras.value_or(std::vector<Lora>{}),
                          .speedups = family.speedups_in(order.parameters),
                          .format = family.format_at(order.fps.value_or(family.format.fps)),
                          .canvas_multiple = family.canvas.multiple},
                 .original_prompt = std::move(order.original_prompt),
                 .warnings = std::move(order.warnings),
                 .metadata = std::move(order.metadata),
                 .webhook_url = std::move(order.webhook_url),
                 .formats = order.formats.value_or(std::vector<Deliverable>{}),
                 .pause_after_step = order.pause_after_step,
                 .takes = std::vector<std::string>(order.takes > 1 ? order.takes : 0)};
  if (order.steps) job.spec.steps = steps_for(*order.steps, profile, job.warnings);
  family.settle(job.spec, profile, job.warnings);
  profile.check(job.spec);
  if (source) {
    fit_to_source(job, order, family, *source);
  } else if (!order.shape_follows_image) {
    job.spec.size = framed_size(order.framing, profile, job.warnings);
  }
  if (model.starts_with("sora-")) job.whole_seconds = whole_seconds(job, source);
  return {.request = std::move(job),
          .reply = order.reply,
          .enhance_prompt = enhance_prompt,
          .seed_given = order.seed.has_value(),
          .images = std::move(order.images),
          .references = std::move(order.references),
          .length_follows_sound = order.length_follows_sound,
          .fit = order.fit,
          .open_framing = order.shape_follows_image ? std::optional{order.framing} : std::nullopt,
          .profile = profile,
          .extends = source ? source->id : "",
          .earlier_file = source ? source->file : StoredObject{},
          .earlier_frames = source ? source->request.frames() : 0};
}

}  // namespace backlot
