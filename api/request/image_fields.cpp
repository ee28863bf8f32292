#include "api/request/image_fields.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/request/image_source.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

constexpr int first = 0;
constexpr int last = -1;

/// An image that has been found but not read, and its frame if the request says.
struct Found {
  Field source;
  std::optional<int> frame;
};
using Finds = std::vector<Found>;

std::optional<Field> take_member(Field& object, const char* key) {
  const auto found = object.value.find(key);
  if (found == object.value.end() || is_absent(*found)) return std::nullopt;
  Field member{fmt::format("{}.{}", object.name, key), std::move(*found)};
  object.value.erase(found);
  return member;
}

/// The elements of a list, each named by its place in it. Anything else is a list of one.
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

const char* name_of(int frame) { return frame == first ? "first" : "last"; }

int frame_at(const Field& index) {
  const std::int64_t frame = index.integer();
  if (frame != first && frame != last) index.reject("0 for the first frame or -1 for the last");
  return static_cast<int>(frame);
}

void refuse_if_reference(const Field& item, std::string_view param) {
  if (!item.value.is_object()) return;
  for (const char* key : {"type", "role"}) {
    const auto found = item.value.find(key);
    const std::string word = found != item.value.end() && found->is_string() ? Field{key, *found}.word() : "";
    if (word.starts_with("reference") || word.starts_with("video") || word.starts_with("audio")) {
      refuse_references(param);
    }
  }
  for (const char* key : {"video_url", "audio_url"}) {
    if (item.value.contains(key) && !is_absent(item.value[key])) refuse_references(param);
  }
}

/// Follows the members by which an object says where its image goes.
void take_place(Field& item, std::optional<int>& frame) {
  const auto put_at = [&](int stated, const Field& member) {
    if (frame.value_or(stated) != stated) member.reject(fmt::format("for the {} frame", name_of(*frame)));
    frame = stated;
  };
  if (const auto index = take_member(item, "frame_index")) put_at(frame_at(*index), *index);
  for (const char* key : {"role", "position", "frame_type"}) {
    const auto role = take_member(item, key);
    if (!role || role->word() == "keyframe") continue;
    const auto stated = frame_named(role->word() + "_frame");
    if (!stated) role->reject("first_frame or last_frame");
    put_at(*stated, *role);
  }
  const auto type = take_member(item, "type");
  if (const auto stated = type ? frame_named(type->word()) : std::nullopt) put_at(*stated, *type);
}

/// Looks inside {"image_url": ...}, {"url": ...} and one within the other.
Found image_within(Field item, std::optional<int> frame, Fields& fields) {
  while (item.value.is_object()) {
    refuse_if_reference(item, item.name);
    std::optional<Field> inner;
    for (const char* key : {"image_url", "url", "data_url", "uri", "image"}) {
      if (!inner) inner = take_member(item, key);
    }
    if (!inner && take_member(item, "file_id")) {
      refuse(errc::unsupported_parameter, item.name,
             "there is no Files API here; send the image itself, not a file_id");
    }
    if (!inner) refuse(errc::invalid_value, item.name, fmt::format("{} has no member named image_url", item.name));
    take_place(item, frame);
    for (const char* label : {"name", "filename", "mime_type", "detail"}) item.value.erase(label);
    fields.put_members(item);
    item.value = std::move(inner->value);
  }
  return {std::move(item), frame};
}

/// SGLang's form.
void find_conditions(Field conditions, Finds& finds) {
  std::vector<Field> items = elements_of(std::move(conditions));
  for (const Field& item : items) refuse_if_reference(item, "conditions");
  for (Field& item : items) {
    if (!item.value.is_object()) item.reject("an object with type, uri, role and frame_index");
    if (const auto type = take_member(item, "type"); type && type->word() != "image") type->reject("image");
    if (const auto role = take_member(item, "role"); role && role->word() != "keyframe") role->reject("keyframe");
    if (const auto start = take_member(item, "start_time_seconds"); start && start->number() != 0) start->reject("0");
    const auto index = take_member(item, "frame_index");
    auto uri = take_member(item, "uri");
    for (const auto& [key, value] : item.value.items()) {
      if (is_absent(value)) continue;
      refuse(errc::invalid_value, item.name,
             fmt::format("{} may have type, uri, role and frame_index, but not {}", item.name, excerpt(key)));
    }
    if (!uri)
      refuse(errc::missing_parameter, item.name + ".uri", fmt::format("{} has no uri for its image", item.name));
    finds.push_back({std::move(*uri), index ? std::optional{frame_at(*index)} : std::nullopt});
  }
}

/// MiniMax's form.
void find_content(Field content, Fields& fields, Finds& finds) {
  std::string prompt;
  for (Field& item : elements_of(std::move(content))) {
    refuse_if_reference(item, "content");
    if (!item.value.is_object()) item.reject("an object with text or an image_url");
    const auto text = take_member(item, "text");
    if (text) prompt += (prompt.empty() ? "" : "\n") + text->text();
    if (auto url = take_member(item, "image_url")) {
      std::optional<int> frame;
      take_place(item, frame);
      finds.push_back(image_within(std::move(*url), frame, fields));
    } else if (!text) {
      refuse(errc::invalid_value, item.name, fmt::format("{} has neither text nor an image_url", item.name));
    }
    item.value.erase("type");
    fields.put_members(item);
  }
  fields.put("prompt", prompt, "content");
}

Finds find_images(Fields& fields) {
  std::vector<std::string> names{"input_reference", "input_references", "image_reference", "image",
                                 "image_url",       "img_url",          "input_image",     "input_image_url",
                                 "init_image",      "prompt_image",     "first_frame",     "last_frame"};
  std::ranges::copy_if(fields.names(), std::back_inserter(names),
                       [](const std::string& name) { return frame_named(name).has_value(); });
  Finds finds;
  for (const std::string& name : names) {
    auto field = fields.take_loose(name);
    if (!field) continue;
    for (Field& item : elements_of(std::move(*field))) {
      finds.push_back(image_within(std::move(item), frame_named(name), fields));
    }
  }
  if (auto conditions = fields.take_structure("conditions")) find_conditions(std::move(*conditions), finds);
  if (auto content = fields.take_structure("content")) find_content(std::move(*content), fields, finds);
  return finds;
}

/// vLLM-Omni's way to place the images that do not place themselves.
struct Indices {
  std::string name;
  std::vector<int> frames;
};

std::optional<Indices> take_indices(Fields& fields) {
  std::optional<Indices> stated;
  for (const char* name : {"frame_indices", "frame_index", "target.frame_indices", "target.frame_index"}) {
    auto field = fields.take_structure(name);
    if (!field) continue;
    Indices indices{name};
    for (const Field& index : elements_of(std::move(*field))) indices.frames.push_back(frame_at({name, index.value}));
    if (stated && stated->frames != indices.frames) {
      refuse(errc::invalid_value, name, fmt::format("{} disagrees with {}; give one of them", name, stated->name));
    }
    if (!stated) stated = std::move(indices);
  }
  return stated;
}

/// Without indices, the images that do not place themselves are the first, then the last.
void place(Finds& finds, const std::optional<Indices>& indices) {
  const bool first_is_taken = std::ranges::count(finds, first, &Found::frame) > 0;
  const std::vector<int> frames = indices ? indices->frames : std::vector{first_is_taken ? last : first, last};
  const std::size_t unplaced = std::ranges::count(finds, std::optional<int>{}, &Found::frame);
  if (indices && frames.size() != unplaced && !std::ranges::equal(finds, frames, {}, &Found::frame)) {
    refuse(errc::invalid_value, indices->name,
           fmt::format("{} places {} images, and the request has {} to place", indices->name, frames.size(), unplaced));
  }
  auto next = frames.begin();
  for (Found& found : finds) {
    if (!found.frame) found.frame = *next++;
  }
  if (finds.size() < 2) return;
  if (finds[0].frame == finds[1].frame) {
    refuse(errc::invalid_value, indices ? indices->name : finds[1].source.name,
           fmt::format("{} and {} are both for the {} frame; give one of them", finds[0].source.name,
                       finds[1].source.name, name_of(*finds[0].frame)));
  }
  if (finds[0].frame == last) std::swap(finds[0], finds[1]);
}

/// A task that the request states.
struct Task {
  Field field;
  bool has_images = false;
};

std::vector<Task> take_tasks(Fields& fields) {
  std::vector<Task> tasks;
  for (const std::string_view name : {"task", "task_type", "generation_mode"}) {
    const auto field = fields.take(name);
    if (!field) continue;
    const std::string task = snake_case(field->word());
    if (task == "ref2va") refuse_references(name);
    // Under the other names come the words that other stacks use for all their models.
    const bool general = name != "task";
    if (task == "t2va" || (general && is_among(task, "t2v text_to_video"))) {
      tasks.push_back({*field, false});
    } else if (task == "fl2va" || (general && is_among(task, "i2v flf2v image_to_video"))) {
      tasks.push_back({*field, true});
    } else if (!general || task != "ti2v") {
      field->reject("t2va for a prompt alone, or fl2va for one with a first or last frame");
    }
  }
  return tasks;
}

void check_task(const Task& task, const std::vector<ImageInput>& images) {
  const std::string word = excerpt(task.field.word());
  if (task.has_images && images.empty()) {
    refuse(errc::invalid_value, task.field.name,
           fmt::format("the task {} needs an image; for a prompt alone use t2va", word));
  }
  if (!task.has_images && !images.empty()) {
    refuse(errc::invalid_value, task.field.name,
           fmt::format("the task {} takes no image; with {} use fl2va", word, images[0].param));
  }
}

}  // namespace

std::vector<ImageInput> take_images(Fields& fields) {
  const std::vector<Task> tasks = take_tasks(fields);
  for (const char* name : {"video_reference", "audio_reference"}) {
    if (fields.take_loose(name)) refuse_references(name);
  }
  Finds finds = find_images(fields);
  if (finds.size() > 2) {
    refuse(errc::unsupported_task, finds[2].source.name,
           fmt::format("the request has {} inputs, but only a first and a last frame can be given: "
                       "reference-conditioned generation (Ref2VA) is not supported",
                       finds.size()));
  }
  place(finds, take_indices(fields));
  std::vector<ImageInput> images;
  for (const Found& found : finds) {
    images.push_back(read_image_source(found.source));
    images.back().role = keyframe_role(*found.frame);
  }
  for (const Task& task : tasks) check_task(task, images);
  return images;
}

std::optional<Fit> take_fit(Fields& fields) {
  const auto field = fields.take("fit");
  if (!field) return std::nullopt;
  if (field->word() == "cover") return Fit::cover;
  if (field->word() == "contain") return Fit::contain;
  if (field->word() != "stretch") field->reject("cover, contain or stretch");
  return Fit::stretch;
}

}  // namespace backlot::request
