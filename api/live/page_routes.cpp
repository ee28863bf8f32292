// What DreamVerse's page asks before it opens its socket.

#include <algorithm>

#include "api/live/project.hpp"
#include "api/live/routes.hpp"
#include "api/request/text.hpp"

namespace backlot {
namespace {

/// Two of them, in base64, fit in one message.
constexpr int page_image_bytes = 8 << 20;

/// The page knows its models by these names alone.
std::string name_for_the_page(const ModelProfile& profile) {
  for (const char* name : {"fast-ltx23", "fast-ltx2", "fast-h3"}) {
    if (profile.answers_to(name)) return name;
  }
  return profile.name;
}

/// Those of the page's choices for a field that a session would follow, beside each of the `others`.
Json followed_choices(ApiContext& api, const char* field, const Json& choices, const std::vector<Json>& others) {
  Json followed = Json::array();
  std::ranges::copy_if(choices, std::back_inserter(followed), [&](const Json& choice) {
    return std::ranges::all_of(others, [&](Json init) {
      init[field] = choice;
      return live::would_follow(api, init);
    });
  });
  return followed;
}

/// Each of `inits` with each of the values.
std::vector<Json> combined(const std::vector<Json>& inits, const char* field, const Json& values) {
  std::vector<Json> all;
  for (const Json& init : inits) {
    for (const Json& value : values) all.emplace_back(init)[field] = value;
  }
  return all;
}

/// The page combines its choices freely, so each is offered only if it goes with all the others.
Json creation_choices(ApiContext& api, const ModelProfile& profile) {
  const std::vector plain(1, Json{{"model_id", profile.name}});
  const Json resolutions = followed_choices(api, "resolution", {"480p", "720p", "1080p"},
                                            combined(plain, "aspect_ratio", Json::array({"16:9"})));
  const std::vector<Json> sized = combined(plain, "resolution", resolutions);
  const Json ratios = followed_choices(api, "aspect_ratio", {"16:9", "21:9", "4:3", "1:1", "3:4", "9:16"}, sized);
  Json choices{{"generation_modes", Json::array({"t2va"})},
               {"aspect_ratios", ratios},
               {"resolutions", resolutions},
               {"duration_sec", followed_choices(api, "duration_sec", {5, 10, 15}, sized)},
               {"unsupported_generation_modes", {{"ref2va", live::no_references}}},
               {"reference_assets",
                {{"mime_types", {"image/png", "image/jpeg", "image/webp"}}, {"max_bytes", page_image_bytes}}}};
  // In this mode the page always sends both frames.
  if (profile.family().takes(InputRole::last_frame)) {
    choices["generation_modes"].push_back("fl2va");
  } else {
    choices["unsupported_generation_modes"]["fl2va"] = "this model takes no last frame";
  }
  return choices;
}

/// Adds what one model can do to what some model can.
void add_choices(Json& all, const Json& choices) {
  for (const auto& [name, values] : choices.items()) {
    if (!all.contains(name)) all[name] = values;
    if (!values.is_array()) continue;
    for (const Json& value : values) {
      if (std::ranges::count(all[name], value) == 0) all[name].push_back(value);
    }
  }
  for (const Json& mode : all["generation_modes"]) all["unsupported_generation_modes"].erase(mode.get<std::string>());
}

}  // namespace

Answer show_generation_capabilities(const Call& call) {
  const std::vector<ModelProfile> profiles = call.api.fleet.refine(call.api.settings.profiles);
  const ModelProfile& profile = quickest_of(profiles);
  Json modes = Json::array();
  if (!profile.takes_references()) modes.push_back("t2va");
  if (!profile.takes_references() && profile.family().takes(InputRole::first_frame)) modes.push_back("fl2va");
  return http::json_response({{"model_id", name_for_the_page(profile)}, {"modes", modes}});
}

Answer show_creation_capabilities(const Call& call) {
  return Deferred{SlowPool::plans, [&api = call.api] {
                    Json all{{"model_ids", Json::array()}, {"models", Json::object()}};
                    for (const ModelProfile& profile : api.fleet.refine(api.settings.profiles)) {
                      if (profile.takes_references()) continue;
                      const std::string name = name_for_the_page(profile);
                      const Json choices = creation_choices(api, profile);
                      all["model_ids"].push_back(name);
                      all["models"][name] = choices;
                      add_choices(all, choices);
                    }
                    return http::json_response(all);
                  }};
}

/// The page then keeps the presets that it was built with.
Answer list_curated_presets(const Call& /*call*/) {
  return http::json_response({{"presets", Json::array()}, {"count", 0}});
}

/// A style would change every session's weights, and so there are none.
Answer list_lora_styles(const Call& /*call*/) {
  return http::json_response(
      {{"styles", Json::array({"none"})}, {"labels", {{"none", "None"}}}, {"has_base_lora", false}});
}

Answer refuse_developer_tool(const Call& call) {
  const std::string& path = call.request.path;
  request::refuse(errc::unsupported_operation, "",
                  path.starts_with("/lora")
                      ? "A client cannot change the server's weights. Name LoRAs in an init message's loras."
                  : path.starts_with("/curated") ? "This server keeps no presets. Send the prompts in curated_prompts."
                                                 : "This server's system prompt is fixed, and has no editor.");
}

}  // namespace backlot
