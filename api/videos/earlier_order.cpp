#include "api/videos/earlier_order.hpp"

#include <fmt/format.h>

#include "api/request/defaults.hpp"
#include "api/request/fields.hpp"
#include "api/request/submission.hpp"
#include "api/request/text.hpp"
#include "api/videos/accept.hpp"
#include "api/videos/stored_media.hpp"

namespace backlot {
namespace {

/// A keyframe comes back at the delivered size, of which fitting it again makes the very same canvas.
void add_input(ObjectStore& objects, const Input& input, const ClipSpec& spec, const std::string& param, Order& order) {
  MediaSource source{.param = param, .kind = input.kind};
  within(param, [&] { source.file = content_of(objects, input.object); });
  const bool is_image = input.kind == MediaKind::image;
  if (is_image) source.file = Content{as_png(source.file, input, spec)};
  if (!input.is_reference()) return order.images.push_back({std::move(source), input.role});
  order.references.push_back({std::move(source), input.start_seconds, input.kind == MediaKind::audio, false, false,
                              is_image ? std::optional{input.shape} : std::nullopt});
}

bool is_replaced(const Input& input, const Order& changes) {
  if (input.is_reference()) return !changes.references.empty() || changes.drops_references;
  return std::ranges::count(changes.images, input.role, &ImageInput::role) > 0;
}

/// The profile that will run it, if one is served. Gaining or losing references moves it to another.
const ModelProfile* profile_after(const Order& changes, const JobRequest& earlier,
                                  std::span<const ModelProfile> profiles) {
  const bool had = earlier.spec.has_references();
  const bool has = !changes.references.empty() || (had && !changes.drops_references);
  const auto found = std::ranges::find_if(profiles, [&](const ModelProfile& each) {
    if (!changes.model.empty()) return each.answers_to(changes.model);
    return has == had ? each.name == earlier.profile
                      : each.family().name == earlier.family && each.takes_references() == has;
  });
  return found == profiles.end() ? nullptr : &*found;
}

/// Either of an enhanced job's texts may be sent back unchanged.
bool has_new_prompt(const Order& changes, const JobRequest& earlier) {
  return !changes.prompt.empty() && changes.prompt != earlier.spec.prompt && changes.prompt != earlier.original_prompt;
}

/// An enhanced prompt has the times of its cuts, and the labels of its inputs.
void warn_if_outdated(Order& changes, const JobRequest& earlier, int frames) {
  const bool adds_keyframe = std::ranges::any_of(changes.images, [&](const ImageInput& image) {
    return std::ranges::count(earlier.spec.inputs, image.role, &Input::role) == 0;
  });
  const bool changes_references =
      !changes.references.empty() || (changes.drops_references && earlier.spec.has_references());
  if (changes.frames.value_or(frames) != frames || adds_keyframe || changes_references) warn_of_kept_prompt(changes);
}

/// Chooses between the two texts of a job that was enhanced.
void choose_prompt(Order& changes, const JobRequest& earlier, int frames) {
  if (has_new_prompt(changes, earlier)) {
    changes.enhance_prompt = needs_enhancing(changes, earlier);
  } else if (!changes.enhance_prompt.has_value()) {
    changes.prompt = earlier.spec.prompt;
    changes.original_prompt = earlier.original_prompt;
    warn_if_outdated(changes, earlier, frames);
  } else if (changes.prompt.empty()) {
    changes.prompt = earlier.original_prompt;
  }
}

}  // namespace

void warn_of_kept_prompt(Order& order) {
  const Warning warning{
      "prompt_kept",
      "the enhanced prompt was written for another length or other inputs; enhance_prompt: true has it written anew",
      "prompt"};
  if (!order.original_prompt.empty() && std::ranges::count(order.warnings, warning) == 0)
    order.warnings.push_back(warning);
}

bool needs_enhancing(const Order& changes, const JobRequest& earlier) {
  return changes.enhance_prompt.value_or(!earlier.original_prompt.empty() && has_new_prompt(changes, earlier));
}

Order read_changes(Json fields, const request::LongValues& long_values, const JobRequest& earlier,
                   std::span<const ModelProfile> profiles, bool exact_length) {
  const ModelFamily& family = family_named(earlier.family);
  const auto choose = [&](const Order& so_far) -> const ModelFamily& {
    const auto named = std::ranges::find_if(profiles, [&](const auto& each) { return each.answers_to(so_far.model); });
    if (named == profiles.end() || &named->family() == &family) return family;
    request::refuse(
        errc::invalid_value, "model",
        fmt::format("{} has other sizes and settings than {}; send it a new request", so_far.model, earlier.model));
  };
  return read_partial_order(request::Fields{std::move(fields)}, long_values, choose,
                            {exact_length, earlier.spec.format.fps});
}

Order with_earlier(ApiContext& api, Order changes, const JobRequest& earlier, std::span<const ModelProfile> profiles,
                   bool exact_length) {
  const ClipSpec& spec = earlier.spec;
  const auto profile = std::ranges::find(profiles, earlier.profile, &ModelProfile::name);
  const bool served = profile != profiles.end();
  const int frames = exact_length ? earlier.delivery.trim.frames : spec.frames;
  Order order{.model = served && profile->answers_to(earlier.model) ? earlier.model : earlier.profile,
              .prompt = spec.prompt,
              .framing = {.size = spec.size, .size_field = "size"},
              .fps = spec.format.fps,
              .frames = frames,
              .seconds = spec.format.seconds_of(frames),
              .seed = spec.seed,
              .loras = spec.loras,
              .priority = earlier.priority,
              .metadata = earlier.metadata,
              .webhook_url = earlier.webhook_url,
              .formats = earlier.formats};
  const ModelProfile* const next = profile_after(changes, earlier, profiles);
  const bool is_alike =
      next && served &&
      (next == &*profile || (changes.model.empty() && !next->is_distillation() && !profile->is_distillation()));
  if (next && changes.drops_references && spec.has_references()) order.model = next->name;
  if (is_alike) {
    order.steps = spec.steps;
    order.parameters = spec.parameters;
  }
  const Framing& framing = changes.framing;
  if (changes.fit && changes.images.empty() && !framing.size && !framing.ratio) {
    request::refuse(errc::invalid_value, "fit", "the job's pictures are already fitted; send them again with fit");
  }
  for (std::size_t index = 0; index < spec.inputs.size() && !earlier.delivery.follows; ++index) {
    if (is_replaced(spec.inputs[index], changes)) continue;
    add_input(api.objects, spec.inputs[index], spec, fmt::format("inputs[{}]", index), order);
  }
  if (!earlier.original_prompt.empty()) choose_prompt(changes, earlier, frames);
  take_unchanged(changes, order, family_named(earlier.family), {exact_length});
  return changes;
}

}  // namespace backlot
