#include "api/request/defaults.hpp"

#include <fmt/format.h>

#include "api/request/limits.hpp"
#include "api/request/text.hpp"

namespace backlot {
namespace {

using request::refuse;

void take_length(Order& order, const Order& others, const ModelFamily& family, const Partial& partial) {
  const int their_rate = others.fps.value_or(family.format.fps);
  if (!order.fps) order.fps = others.fps;
  if (order.frames) return;
  order.frames = others.frames;
  order.seconds = others.seconds;
  const int rate = order.fps.value_or(their_rate);
  if (!order.seconds || rate == their_rate) return;
  const FrameRule rule = partial.exact_length ? family.frames.trimmed() : family.frames;
  order.frames = rule.playable(family.format_at(rate).frames_in(*order.seconds));
  if (order.frames) return;
  refuse(errc::invalid_value, "seconds",
         fmt::format("at {} frames a second, seconds must be {}", rate, rule.range_in_seconds(rate)));
}

/// A shape and a short edge may come from different places. A size is both.
void take_framing(Framing& framing, const Framing& others) {
  if (framing.size) return;
  if (!framing.ratio && !framing.short_edge) {
    framing = others;
    return;
  }
  if (!framing.ratio) {
    framing.ratio = others.size ? ratio_of(*others.size) : others.ratio;
    framing.ratio_field = others.size ? others.size_field : others.ratio_field;
  }
  if (!framing.short_edge) {
    framing.short_edge = others.size ? std::min(others.size->width, others.size->height) : others.short_edge;
    framing.edge_field = others.size ? others.size_field : others.edge_field;
  }
}

void take_keyframes(Order& order, const Order& others) {
  if (order.images.empty()) order.images_are_bare = others.images_are_bare;
  for (const ImageInput& image : others.images) {
    if (std::ranges::count(order.images, image.role, &ImageInput::role) == 0) order.images.push_back(image);
  }
  std::ranges::sort(order.images, {}, &ImageInput::role);
}

/// All but the references, the LoRAs and the metadata.
void take_settings(Order& order, const Order& others, const ModelFamily& family, const Partial& partial) {
  if (order.model.empty()) order.model = others.model;
  if (order.prompt.empty()) order.prompt = others.prompt;
  if (order.prompt.empty()) refuse(errc::missing_parameter, "prompt", "it has no prompt; describe the video in one");
  if (!order.enhance_prompt.has_value()) order.enhance_prompt = others.enhance_prompt;
  take_length(order, others, family, partial);
  take_framing(order.framing, others.framing);
  take_keyframes(order, others);
  if (!order.steps) order.steps = others.steps;
  if (!order.seed) order.seed = others.seed;
  if (!order.fit && !order.images.empty()) order.fit = others.fit;
  if (!order.priority) order.priority = others.priority;
  if (!order.formats) order.formats = others.formats;
  order.parameters = order.parameters.over(others.parameters);
  order.shape_follows_image = shape_follows_image(order);
  order.length_follows_sound = order.length_follows_sound && !order.frames;
  if (order.images.empty() || order.references.empty()) return;
  refuse(
      errc::unsupported_task, order.images.front().param,
      R"(a clip cannot have both references and a first or last frame; give this one "references": [], or leave the frame out)");
}

}  // namespace

void take_shared(Order& order, const Order& shared, const ModelFamily& family, const Partial& partial) {
  if (!order.drops_references || !order.references.empty()) {
    order.references.insert(order.references.begin(), shared.references.begin(), shared.references.end());
  }
  if (shared.loras && (!order.loras || !order.loras->empty())) {
    std::vector<Lora> all = *shared.loras;
    for (const Lora& own : order.loras.value_or(std::vector<Lora>{})) {
      const auto same = std::ranges::find(all, own.name, &Lora::name);
      (same == all.end() ? all.emplace_back() : *same) = own;
    }
    if (all.size() > max_loras) {
      refuse(errc::invalid_value, "loras",
             fmt::format("with the shared ones it has {} LoRAs, and {} are the most", all.size(), max_loras));
    }
    order.loras = std::move(all);
  }
  order.metadata.insert(shared.metadata.begin(), shared.metadata.end());
  if (order.metadata.size() > request_limits::metadata_pairs) {
    refuse(errc::invalid_value, "metadata",
           fmt::format("with the shared ones its metadata has {} pairs, and {} are the most", order.metadata.size(),
                       request_limits::metadata_pairs));
  }
  take_settings(order, shared, family, partial);
}

void take_unchanged(Order& order, const Order& earlier, const ModelFamily& family, const Partial& partial) {
  const Framing& framing = order.framing;
  const bool resized =
      framing.size || framing.ratio || framing.short_edge || order.parameters.values.contains("reference_resize_mode");
  if (order.references.empty() && !order.drops_references) {
    order.references = earlier.references;
    for (ReferenceInput& reference : order.references) {
      if (resized) reference.prepared.reset();
    }
  }
  if (!order.loras) order.loras = earlier.loras;
  if (order.metadata.empty()) order.metadata = earlier.metadata;
  if (order.webhook_url.empty()) order.webhook_url = earlier.webhook_url;
  take_settings(order, earlier, family, partial);
  order.shape_follows_image = false;
}

}  // namespace backlot
