#include "scheduler/models/family.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

bool is_unusual(const Parameter& row, const Parameters& values) {
  const auto found = values.values.find(row.name);
  return found != values.values.end() && found->second != row.usual;
}

}  // namespace

std::optional<int> FrameRule::playable(std::int64_t requested) const {
  if (requested < least || requested > most) return std::nullopt;
  return static_cast<int>((requested - offset + stride - 1) / stride * stride + offset);
}

std::string FrameRule::range_in_seconds(int fps) const {
  return fmt::format("from {} to {}", std::ceil(10.0 * least / fps) / 10, std::floor(10.0 * most / fps) / 10);
}

bool CanvasRule::allows_ratio(double width, double height) const {
  return width > 0 && height > 0 && width / height >= 1.0 / max_ratio && width / height <= max_ratio;
}

bool CanvasRule::allows_side(double side) const { return side >= multiple && side <= 1e9 && std::fmod(side, 2) == 0; }

Size CanvasRule::for_ratio(double ratio, int edge) const {
  return ratio >= 1 ? fit(edge * ratio, edge) : fit(edge, edge / ratio);
}

Size CanvasRule::fit(double width, double height) const {
  const double scale = std::min(1.0, std::sqrt(max_pixels() / (width * height)));
  const auto nearest = [&](double side) {
    return std::max(multiple, multiple * static_cast<int>(std::nearbyint(side * scale / multiple)));
  };
  return {nearest(width), nearest(height)};
}

std::string ReferenceRule::fault_in(std::span<const MediaKind> kinds) const {
  if (std::ssize(kinds) > most) return fmt::format("there are {} references, and {} are the most", kinds.size(), most);
  for (const MediaKind kind : kinds) {
    const auto count = std::ranges::count(kinds, kind);
    const int limit = most_of.contains(kind) ? most_of.at(kind) : 0;
    if (count > limit)
      return fmt::format("there are {} {} references, and {} are the most", count, name_of(kind), limit);
  }
  const bool has_pictures = std::ranges::count(kinds, MediaKind::audio) < std::ssize(kinds);
  return has_pictures ? "" : "at least one reference must be an image or a video";
}

const Parameter* ModelFamily::parameter(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found == parameters.end() ? nullptr : &*found;
}

bool ModelFamily::takes(InputRole role) const { return std::ranges::count(inputs, role, &InputRule::role) > 0; }

bool ModelFamily::takes(std::span<const Input> given) const {
  if (given.size() == 1 && given.front().role == InputRole::tail) return tail_frames > 0;
  if (!given.empty() && std::ranges::all_of(given, &Input::is_reference)) {
    std::vector<MediaKind> kinds(given.size());
    std::ranges::transform(given, kinds.begin(), &Input::kind);
    return references.fault_in(kinds).empty();
  }
  for (const auto& [role, kind, most] : inputs) {
    for (int count = 0; count < most && !given.empty() && given.front().role == role && given.front().kind == kind;
         ++count) {
      given = given.subspan(1);
    }
  }
  return given.empty();
}

Features ModelFamily::features() const {
  Features all{family_feature(name), version_2_feature};
  for (const InputRule& rule : inputs) all.insert(input_feature(rule.role));
  if (tail_frames > 0) all.insert(input_feature(InputRole::tail));
  if (references.most > 0) all.insert(input_feature(InputRole::reference));
  if (takes_loras) all.insert(lora_feature);
  for (const Parameter& row : parameters) {
    if (row.by_request) all.insert(parameter_feature(row.name));
  }
  return all;
}

bool ModelFamily::has_rate(double fps) const { return fps == format.fps || std::ranges::count(other_rates, fps) > 0; }

Parameters ModelFamily::request_defaults(const Parameters& loaded_with) const {
  Parameters defaults;
  for (const Parameter& row : parameters) {
    if (!row.by_request) continue;
    const auto loaded = loaded_with.values.find(row.name);
    const auto value = loaded == loaded_with.values.end() ? row.usual : loaded->second;
    if (value) defaults.set(row.name, *value);
  }
  return defaults;
}

Parameters ModelFamily::without_needless(Parameters values) const {
  for (const Parameter& row : parameters) {
    if (row.by_request && !row.by_profile && !is_unusual(row, values)) values.values.erase(row.name);
  }
  return values;
}

std::vector<std::string> ModelFamily::speedups_in(const Parameters& values) const {
  std::vector<std::string> speedups;
  for (const Parameter& row : parameters) {
    if (row.lossy && !row.engine_reports && is_unusual(row, values)) speedups.push_back(row.name);
  }
  return speedups;
}

void ModelFamily::account_for(const Parameters& loaded_with, Capabilities& model) const {
  const Json spelled = loaded_with;
  for (const Parameter& row : parameters) {
    if (row.engine_reports || !is_unusual(row, loaded_with)) continue;
    model.fingerprint += "+" + row.name + "=" + to_text(spelled[row.name]);
  }
  std::ranges::copy(speedups_in(loaded_with), std::back_inserter(model.speedups));
  const Parameters of_checkpoint = model.defaults ? model.defaults->parameters : Parameters{};
  model.parameters = model.parameters.over(request_defaults(loaded_with.over(of_checkpoint)));
}

}  // namespace backlot
