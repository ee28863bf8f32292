#include "api/request/found_media.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

MediaKind kind_named(std::string_view name) {
  if (has_word(name, "video")) return MediaKind::video;
  return has_word(name, "audio") ? MediaKind::audio : MediaKind::unknown;
}

/// Follows a `type` or a `role`. False if it is neither a frame nor a reference.
bool follow_label(const Field& label, Found& found) {
  const std::string word = snake_case(label.word());
  const MediaKind kind = kind_named(word);
  if (kind != MediaKind::unknown) found.kind = kind;
  found.needs_sound |= word == "video_audio";
  found.is_keyframe |= word == "keyframe";
  found.is_reference |= word.starts_with("reference");
  return word == "keyframe" || word.starts_with("reference");
}

/// Follows the members by which an object says what its media is for.
void take_purpose(Field& item, Found& found) {
  const auto put_at = [&](int stated, const Field& member) {
    if (found.frame.value_or(stated) != stated)
      member.reject(fmt::format("for the {} frame", frame_name(*found.frame)));
    found.frame = stated;
  };
  if (const auto index = take_member(item, "frame_index")) put_at(frame_at(*index), *index);
  for (const char* key : {"role", "position", "frame_type"}) {
    const auto role = take_member(item, key);
    if (!role || follow_label(*role, found)) continue;
    const auto stated = frame_named(role->word() + "_frame");
    if (!stated) role->reject("first_frame, last_frame or reference");
    put_at(*stated, *role);
  }
  if (const auto type = take_member(item, "type"); type && !follow_label(*type, found)) {
    if (const auto stated = frame_named(type->word())) put_at(*stated, *type);
  }
  if (auto start = take_member(item, "start_time_seconds")) found.start = std::move(start);
}

/// The member that leads to an object's media. An id becomes the text that would name it.
std::optional<Field> take_inner(Field& item, Found& found) {
  for (const char* key :
       {"image_url", "video_url", "audio_url", "url", "data_url", "uri", "image", "video", "audio", "file"}) {
    std::optional<Field> inner = take_member(item, key);
    if (inner && kind_named(key) != MediaKind::unknown && found.kind == MediaKind::unknown)
      found.kind = kind_named(key);
    if (inner) return inner;
  }
  for (const std::string_view key : {"asset", "asset_id", "file_id", "video_id", "id"}) {
    std::optional<Field> id = take_member(item, key);
    if (!id) continue;
    const bool is_number = key == "file_id" && id->as_integer();
    const std::string text = is_number ? std::to_string(id->integer()) : id->text();
    const bool is_video = key == "video_id" || (key == "id" && text.starts_with("video_"));
    id->value = (is_number ? "mm_file://" : is_video ? "video://" : "asset://") + text;
    return id;
  }
  return std::nullopt;
}

/// Looks inside {"image_url": ...}, {"url": ...} and one within the other.
Found media_within(Field item, Found found, Fields& fields) {
  while (item.value.is_object()) {
    std::optional<Field> inner = take_inner(item, found);
    if (!inner)
      refuse(errc::invalid_value, item.name, fmt::format("{} has no member named image_url, url or asset", item.name));
    take_purpose(item, found);
    for (const char* label : {"name", "filename", "mime_type", "detail"}) item.value.erase(label);
    fields.put_members(item);
    item.value = std::move(inner->value);
  }
  found.source = std::move(item);
  return found;
}

/// LiteLLM's `input_references` are references, and vLLM-Omni's are first and last frames. Only the former have a type.
bool is_typed_reference(std::string_view list, const Field& item) {
  return list == "input_references" && item.value.is_object() && item.value.value("type", Json{}) == "image_url";
}

/// SGLang's form.
void find_conditions(Field conditions, Finds& finds) {
  for (Field& item : elements_of(std::move(conditions))) {
    if (!item.value.is_object()) item.reject("an object with type, uri, role and frame_index");
    Found found{.keeps_order = true};
    if (const auto type = take_member(item, "type")) {
      if (!is_among(type->word(), "image video audio video_audio")) type->reject("image, video, audio or video_audio");
      follow_label(*type, found);
    }
    if (const auto role = take_member(item, "role"); role && !follow_label(*role, found))
      role->reject("keyframe or reference");
    if (const auto index = take_member(item, "frame_index")) found.frame = frame_at(*index);
    found.start = take_member(item, "start_time_seconds");
    auto uri = take_member(item, "uri");
    for (const auto& [key, value] : item.value.items()) {
      if (is_absent(value)) continue;
      refuse(errc::invalid_value, item.name,
             fmt::format("{} may have type, uri, role, frame_index and start_time_seconds, but not {}", item.name,
                         excerpt(key)));
    }
    if (!uri)
      refuse(errc::missing_parameter, item.name + ".uri", fmt::format("{} has no uri for its media", item.name));
    found.source = std::move(*uri);
    finds.push_back(std::move(found));
  }
}

/// MiniMax's form.
void find_content(Field content, Fields& fields, Finds& finds) {
  std::string prompt;
  for (Field& item : elements_of(std::move(content))) {
    if (!item.value.is_object()) item.reject("an object with text, or with an image_url, a video_url or an audio_url");
    const auto text = take_member(item, "text");
    if (text) prompt += (prompt.empty() ? "" : "\n") + text->text();
    Found found{.keeps_order = true};
    if (auto url = take_inner(item, found)) {
      take_purpose(item, found);
      finds.push_back(media_within(std::move(*url), std::move(found), fields));
    } else if (!text) {
      refuse(errc::invalid_value, item.name,
             fmt::format("{} has neither text nor an image_url, a video_url or an audio_url", item.name));
    }
    item.value.erase("type");
    fields.put_members(item);
  }
  fields.put("prompt", prompt, "content");
}

}  // namespace

Finds find_media(Fields& fields) {
  Finds finds;
  const auto find_in = [&](const std::string& name, Found meant) {
    auto field = fields.take_loose(name);
    if (!field) return;
    for (Field& item : elements_of(std::move(*field))) {
      meant.seems_reference = is_typed_reference(name, item);
      finds.push_back(media_within(std::move(item), meant, fields));
    }
  };
  std::vector<std::string> names{"input_reference", "input_references", "image_reference", "image",      "image_url",
                                 "img_url",         "input_image",      "input_image_url", "init_image", "prompt_image",
                                 "frame_images",    "first_frame",      "last_frame"};
  std::ranges::copy_if(fields.names(), std::back_inserter(names),
                       [](const std::string& name) { return frame_named(name).has_value(); });
  for (const std::string& name : names) find_in(name, {.frame = frame_named(name)});

  find_in("references", {.is_reference = true, .keeps_order = true});
  find_in("conditioning_assets", {.keeps_order = true});  // DreamVerse's.
  if (auto conditions = fields.take_structure("conditions")) find_conditions(std::move(*conditions), finds);
  if (auto content = fields.take_structure("content")) find_content(std::move(*content), fields, finds);
  // vLLM-Omni's, fal's, the same in short, and SGLang's.
  for (const char* name : {"video_reference", "audio_reference", "reference_image_urls", "reference_video_urls",
                           "reference_audio_urls", "reference_images", "reference_videos", "reference_audios",
                           "reference_image", "reference_video", "reference_audio", "reference_image_files"}) {
    find_in(name, {.is_reference = true, .kind = kind_named(name)});
  }
  return finds;
}

std::vector<Field> elements_of(Field list) {
  std::vector<Field> elements;
  if (!list.value.is_array()) {
    elements.push_back(std::move(list));
    return elements;
  }
  for (std::size_t i = 0; i < list.value.size(); ++i) {
    Field element = Field{fmt::format("{}[{}]", list.name, i), std::move(list.value[i])}.unwrapped();
    if (!is_absent(element.value)) elements.push_back(std::move(element));
  }
  return elements;
}

std::optional<Field> take_member(Field& object, std::string_view key) {
  const auto found = object.value.find(std::string{key});
  if (found == object.value.end() || is_absent(*found)) return std::nullopt;
  Field member{fmt::format("{}.{}", object.name, key), std::move(*found)};
  object.value.erase(found);
  return member;
}

int frame_at(const Field& index) {
  const std::int64_t frame = index.integer();
  if (frame != first && frame != last) index.reject("0 for the first frame or -1 for the last");
  return static_cast<int>(frame);
}

}  // namespace backlot::request
