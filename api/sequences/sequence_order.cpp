#include "api/sequences/sequence_order.hpp"

#include <fmt/format.h>

#include "api/request/found_media.hpp"
#include "api/request/media_source.hpp"
#include "api/request/output_fields.hpp"
#include "api/request/text.hpp"
#include "api/videos/repeats.hpp"

namespace backlot {
namespace {

using request::Field;
using request::is_absent;
using request::refuse;
using request::take_member;
using request::take_out;

constexpr double most_gain = 100;

double number_within(const Field& field, double least, double most) {
  const double number = field.number();
  if (number < least || number > most) field.reject(fmt::format("from {} to {}", least, most));
  return number;
}

/// Two names for one thing leave the second behind, to be refused.
std::optional<Field> take_any(Field& object, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto member = take_member(object, name)) return member;
  }
  return std::nullopt;
}

MediaSource take_sound_file(Field& item, const request::LongValues& long_values) {
  if (!item.value.is_object()) return read_media_source(item, long_values);
  auto source = take_any(item, {"asset", "asset_id", "url", "file", "audio"});
  if (!source)
    refuse(errc::missing_parameter, item.name + ".asset",
           fmt::format("{} names no asset; POST /v1/assets stores one", item.name));
  const bool is_name =
      source->name.find(".asset") != std::string::npos && source->text().find("://") == std::string::npos;
  if (is_name) source->value = "asset://" + source->text();
  return read_media_source(*source, long_values);
}

CueOrder cue_in(Field item, const request::LongValues& long_values) {
  CueOrder order{take_sound_file(item, long_values)};
  if (!item.value.is_object()) return order;
  SoundCue& cue = order.cue;
  const auto take_seconds = [&](std::initializer_list<const char*> names) {
    const auto field = take_any(item, names);
    return field ? std::optional{number_within(*field, 0, request_limits::start_seconds)} : std::nullopt;
  };
  cue.at = take_seconds({"at", "at_seconds"}).value_or(0);
  cue.from = take_seconds({"from", "start_time_seconds"}).value_or(0);
  cue.seconds = take_seconds({"seconds", "duration"});
  cue.fade_in = take_seconds({"fade_in"}).value_or(0);
  cue.fade_out = take_seconds({"fade_out"}).value_or(0);
  if (cue.seconds == 0) Field{item.name + ".seconds", 0}.reject("above 0");
  if (const auto gain = take_any(item, {"gain", "gain_db"})) {
    cue.gain = gain->name.ends_with("_db") ? std::pow(10, number_within(*gain, -120, 40) / 20)
                                           : number_within(*gain, 0, most_gain);
  }
  if (const auto mode = take_member(item, "mode")) {
    cue.replaces = mode->word() == "replace";
    if (!cue.replaces && mode->word() != "mix") mode->reject("mix or replace");
  }
  for (const auto& [name, value] : item.value.items()) {
    if (is_absent(value)) continue;
    refuse(
        errc::invalid_value, item.name,
        fmt::format("{} may have asset, at, from, seconds, gain or gain_db, fade_in, fade_out and mode, but not {} too",
                    item.name, request::excerpt(name)));
  }
  return order;
}

}  // namespace

std::string shot_name(std::size_t index) { return fmt::format("shots[{}]", index); }

void check_shot(const Order& shot) {
  request::require_one_take(shot, "a shot");
  const char* const param = shot.priority               ? "priority"
                            : shot.formats              ? "formats"
                            : !shot.webhook_url.empty() ? "webhook_url"
                                                        : nullptr;
  if (param)
    refuse(errc::unsupported_parameter, param,
           fmt::format("{} is for the whole sequence; give it beside shots", param));
}

Json take_shots(Json& root) {
  Json shots = take_out(root, "shots");
  if (!shots.is_array() || shots.empty()) {
    refuse(shots.is_null() ? errc::missing_parameter : errc::invalid_value, "shots",
           R"(shots must list the sequence's shots, like [{"prompt": "...", "seconds": 5}, {"video": "video_..."}])");
  }
  if (shots.size() > request_limits::shots) {
    refuse(errc::invalid_value, "shots",
           fmt::format("there are {} shots, and {} are the most; a sequence can be a shot of another", shots.size(),
                       request_limits::shots));
  }
  for (std::size_t index = 0; index < shots.size(); ++index) {
    if (!shots[index].is_object()) Field{fmt::format("shots[{}]", index), shots[index]}.reject("an object");
  }
  return shots;
}

ShotOrder take_placing(Json& shot) {
  ShotOrder order;
  if (const Field join{"join", take_out(shot, "join")}; !is_absent(join.value)) {
    order.continued = join.word() == "continue";
    if (!*order.continued && join.word() != "cut") join.reject("cut or continue");
  }
  Field video{"video", take_out(shot, "video")};
  if (is_absent(video.value)) video = {"video_id", take_out(shot, "video_id")};
  if (is_absent(video.value)) return order;
  if (video.value.is_object()) video.value = video.value.value("id", Json{});
  if (!video.value.is_string() || !request::trimmed(video.text()).starts_with("video_"))
    video.reject("the id of a finished video");
  order.video = request::excerpt(request::trimmed(video.text()));
  if (order.continued == true)
    refuse(errc::invalid_value, "join", "a finished video cannot be made to continue; join it by cut");
  for (const auto& [name, value] : shot.items()) {
    if (is_absent(value)) continue;
    refuse(errc::unsupported_parameter, name,
           fmt::format("a finished video is used as it is; leave {} out", request::excerpt(name)));
  }
  return order;
}

SoundOrder take_sound(request::Tree& tree) {
  SoundOrder order;
  if (const Field gain{"model_gain", take_out(tree.root, "model_gain")}; !is_absent(gain.value)) {
    order.model_gain = number_within(gain, 0, most_gain);
  }
  if (!tree.root.contains("soundtrack")) return order;
  Field all = Field{"soundtrack", std::move(tree.root["soundtrack"])}.unwrapped();
  tree.root.erase("soundtrack");
  if (all.value.is_array() || !is_absent(all.value)) order.cues.emplace();
  if (is_absent(all.value)) return order;
  for (Field& item : request::elements_of(std::move(all))) {
    if (order.cues->size() == request_limits::sound_cues) {
      refuse(errc::invalid_value, "soundtrack",
             fmt::format("a soundtrack may have {} sounds at most", request_limits::sound_cues));
    }
    order.cues->push_back(cue_in(std::move(item), tree.long_values));
  }
  return order;
}

Json said_in(const ShotOrder& shot) { return {shot.video, shot.continued, stated_digest(shot.clip)}; }

Json said_in(const SoundOrder& sound) {
  Json said{sound.model_gain, sound.cues.has_value()};
  for (const auto& [source, cue] : sound.cues.value_or(std::vector<CueOrder>{})) {
    said.push_back({source.url, source.asset, source.video, source.file.sha256(), SequencePlan{.soundtrack = {cue}}});
  }
  return said;
}

}  // namespace backlot
