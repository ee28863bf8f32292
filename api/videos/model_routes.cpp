// The models, each with all that a form needs to make a request for it.

#include <ranges>
#include <set>

#include <fmt/core.h>

#include "api/pages/schema.hpp"
#include "api/prompts/enhancer.hpp"
#include "api/request/form.hpp"
#include "api/request/framing.hpp"
#include "api/request/limits.hpp"
#include "api/videos/routes.hpp"
#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

std::string sides_of(Size size) { return fmt::format("{}x{}", size.width, size.height); }

/// What the usual ratios come to at the usual short edges, largest first.
Json sizes_of(const ModelProfile& profile) {
  static constexpr Size ratios[]{{16, 9}, {9, 16}, {1, 1}, {4, 3}, {3, 4}, {21, 9}};
  const CanvasRule& canvas = profile.family().canvas;
  const int own = canvas.short_edge;
  Json sizes = Json::array();
  for (const int edge : std::set<int, std::greater<>>{own, 720, 480, 256}) {
    if (edge > own) continue;
    for (const Size ratio : ratios) {
      std::vector<Warning> unused;
      Size size = framed_size({.ratio = ratio_of(ratio), .short_edge = edge}, profile, unused);
      // Rounding can take a canvas past the area that a stated size may have.
      if (size.width * size.height > canvas.max_pixels()) size = canvas.fit(size.width, size.height);
      sizes.push_back({{"aspect_ratio", fmt::format("{}:{}", ratio.width, ratio.height)},
                       {"short_edge", edge},
                       {"size", sides_of(size)}});
    }
  }
  return sizes;
}

Json inputs_of(const ModelProfile& profile) {
  const ModelFamily& family = profile.family();
  const bool references = profile.takes_references();
  return {{"first_frame", !references && family.takes(InputRole::first_frame) ? 1 : 0},
          {"last_frame", !references && family.takes(InputRole::last_frame) ? 1 : 0},
          {"references", references ? family.references.most : 0},
          {"loras", family.takes_loras ? max_loras : 0}};
}

/// Whether a request with these would be followed. The family's own rules answer, so none is stated twice.
bool follows(const ModelProfile& profile, int steps, const Parameters& given) {
  const ModelFamily& family = profile.family();
  ClipSpec spec{
      .size = profile.size, .frames = profile.frames, .steps = steps, .parameters = given, .format = family.format};
  spec.canvas_multiple = family.canvas.multiple;
  try {
    std::vector<Warning> unused;
    family.settle(spec, profile, unused);
    profile.check(spec);
  } catch (const Failure&) {
    return false;
  }
  return given.over(spec.parameters) == spec.parameters;
}

Json steps_of(const ModelProfile& profile) {
  const auto works = [&](int steps) { return !profile.distilled && follows(profile, steps, {}); };
  const auto fewer = std::views::iota(1, profile.steps);
  const auto more = std::views::iota(profile.steps + 1, request_limits::steps + 1);
  return {{"default", profile.steps},
          {"minimum", *std::ranges::partition_point(fewer, std::not_fn(works))},
          {"maximum", *std::ranges::partition_point(more, works) - 1}};
}

/// A value that is not the usual one.
ParameterValue unusual_value(const ModelProfile& profile, const Parameter& row) {
  using enum Parameter::Type;
  const double most = profile.limits.number(row.name).value_or(row.most);
  if (row.type == flag) return true;
  if (row.type == whole) return static_cast<std::int64_t>(most);
  if (row.type == number || row.type == positive) return row.type == number ? most : 1.0;
  return row.type == choice ? row.choices.back() : "-";
}

/// A distillation, for one, has no use for most of its family's.
bool can_be_set(const ModelProfile& profile, const Parameter& row) {
  if (!row.by_request || (row.name == "reference_resize_mode" && !profile.takes_references())) return false;
  const Parameters given{{{row.name, unusual_value(profile, row)}}};
  return follows(profile, profile.steps, given) || follows(profile, profile.family().profiles.front().steps, given);
}

/// A list, since the order is the table's.
Json parameters_of(const ModelProfile& profile) {
  const Json defaults = profile.family().request_defaults(profile.parameters);
  Json parameters = Json::array();
  for (const Parameter& row : profile.family().parameters) {
    if (!can_be_set(profile, row)) continue;
    Json& shown = parameters.emplace_back(schema_of(row));
    shown.update({{"name", row.name}, {"default", defaults.value(row.name, Json{})}, {"lossy", row.lossy}});
    if (const auto limit = profile.limits.number(row.name)) shown["maximum"] = *limit;
  }
  return parameters;
}

/// All but the `id`.
Json model_object(const ApiContext& api, const ModelProfile& profile) {
  const ModelFamily& family = profile.family();
  const std::optional<Capabilities> loaded = api.fleet.model(profile.name);
  const auto& [stride, offset, least, most] = family.frames;
  std::vector<int> rates{family.format.fps};
  std::ranges::copy(family.other_rates, std::back_inserter(rates));
  return {
      {"object", "model"},
      {"created", 0},
      {"owned_by", "backlot"},
      {"profile", profile.name},
      {"family", family.name},
      {"title", family.names.back()},
      {"distilled", profile.is_distillation()},
      {"demo", loaded ? loaded->demo : profile.demo},
      {"synthetic", loaded && loaded->synthetic},
      {"size", sides_of(profile.size)},
      {"sizes", sizes_of(profile)},
      {"fps", rates},
      {"num_frames",
       {{"default", profile.frames}, {"minimum", least}, {"maximum", most}, {"stride", stride}, {"offset", offset}}},
      {"num_inference_steps", steps_of(profile)},
      {"enhance_prompt", can_enhance(api.settings, family)},
      {"takes", request_limits::takes},
      {"inputs", inputs_of(profile)},
      {"parameters", parameters_of(profile)}};
}

}  // namespace

Answer list_models(const Call& call) {
  Json models = Json::array();
  for (const ModelProfile& profile : call.api.fleet.refine(call.api.settings.profiles)) {
    const Json model = model_object(call.api, profile);
    for (const std::string& name : profile.names()) models.emplace_back(model)["id"] = name;
  }
  return http::json_response({{"object", "list"}, {"data", models}});
}

Answer get_model(const Call& call) {
  const std::string name = parse_query("name=" + call.id).front().second;  // SDKs escape the slash.
  for (const ModelProfile& profile : call.api.fleet.refine(call.api.settings.profiles)) {
    if (!profile.answers_to(name)) continue;
    Json model = model_object(call.api, profile);
    model["id"] = name;
    return http::json_response(model);
  }
  throw Failure{Blame::request, errc::model_not_found,
                fmt::format("There is no model {}. GET /v1/models lists them.", name), "model"};
}

}  // namespace backlot
