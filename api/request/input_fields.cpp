#include "api/request/input_fields.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/request/found_media.hpp"
#include "api/request/limits.hpp"
#include "api/request/media_source.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

/// More than any family takes. It spares decoding a longer list.
constexpr std::size_t most_inputs = 32;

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
                       finds[1].source.name, frame_name(*finds[0].frame)));
  }
}

/// A task that the request states.
struct Task {
  enum class Takes { nothing, keyframes, references };

  Field field;
  Takes takes = Takes::nothing;
};

std::vector<Task> take_tasks(Fields& fields) {
  std::vector<Task> tasks;
  for (const std::string_view name : {"task", "task_type", "generation_mode"}) {
    const auto field = fields.take(name);
    if (!field) continue;
    const std::string task = snake_case(field->word());
    // Under the other names come the words that other stacks use for all their models.
    const bool general = name != "task";
    if (task == "t2va" || (general && is_among(task, "t2v text_to_video"))) {
      tasks.push_back({*field, Task::Takes::nothing});
    } else if (task == "fl2va" || (general && is_among(task, "i2v flf2v image_to_video"))) {
      tasks.push_back({*field, Task::Takes::keyframes});
    } else if (task == "ref2va" || (general && is_among(task, "r2v reference_to_video"))) {
      tasks.push_back({*field, Task::Takes::references});
    } else if (!general || task != "ti2v") {
      field->reject(
          "t2va for a prompt alone, fl2va for one with a first or last frame, or ref2va for one with references");
    }
  }
  return tasks;
}

void check_task(const Task& task, const Order& order) {
  const std::string word = excerpt(task.field.word());
  const auto reject = [&](const std::string& why) {
    refuse(errc::invalid_value, task.field.name, fmt::format("the task {} {}", word, why));
  };
  if (task.takes != Task::Takes::references && !order.references.empty()) {
    reject(fmt::format("takes no references; with {} use ref2va", order.references.back().param));
  }
  if (task.takes == Task::Takes::nothing && !order.images.empty())
    reject(fmt::format("takes no image; with {} use fl2va", order.images[0].param));
  if (task.takes != Task::Takes::nothing && order.images.empty() && order.references.empty()) {
    reject(fmt::format("needs {}; for a prompt alone use t2va",
                       task.takes == Task::Takes::keyframes ? "an image" : "a reference"));
  }
}

double start_in(const Field& start) {
  const double seconds = start.number();
  if (seconds < 0 || seconds > request_limits::start_seconds)
    start.reject(fmt::format("from 0 to {}", request_limits::start_seconds));
  return seconds;
}

/// vLLM-Omni's: one start for all videos, or a list with one for each.
void take_starts(Fields& fields, std::vector<ReferenceInput>& references) {
  auto field = fields.take_structure("start_time_seconds");
  if (!field) return;
  const std::vector<Field> starts = elements_of(std::move(*field));
  if (std::ranges::all_of(starts, [](const Field& start) { return start_in(start) == 0; })) return;
  const std::size_t videos = std::ranges::count(references, MediaKind::video, &ReferenceInput::kind);
  if (videos == 0 || (starts.size() > 1 && starts.size() != videos)) {
    refuse(
        errc::invalid_value, "start_time_seconds",
        fmt::format(
            "start_time_seconds has {} value(s) for {} reference video(s); give it within the reference that it is for",
            starts.size(), videos));
  }
  for (std::size_t video = 0; ReferenceInput & reference : references) {
    if (reference.kind != MediaKind::video) continue;
    const Field& start = starts[video++ % starts.size()];
    if (reference.start_seconds != 0 && reference.start_seconds != start_in(start))
      start.reject("left out, since a reference has its own");
    reference.start_seconds = start_in(start);
  }
}

std::vector<ReferenceInput> references_in(const Finds& finds, std::vector<MediaSource> sources) {
  std::vector<ReferenceInput> references;
  for (std::size_t index = 0; index < finds.size(); ++index) {
    const Found& found = finds[index];
    if (found.frame || found.is_keyframe) {
      refuse(errc::unsupported_task, found.source.name,
             fmt::format("{} is a first or last frame, and a clip cannot have both those and references; make it a "
                         "reference and say in the prompt that the clip starts from it, or leave the references out",
                         found.source.name));
    }
    const bool sound_only = found.kind == MediaKind::audio;
    if (sound_only || sources[index].kind == MediaKind::unknown) sources[index].kind = found.kind;
    references.push_back({std::move(sources[index]), found.start ? start_in(*found.start) : 0, sound_only,
                          found.needs_sound, !found.keeps_order});
  }
  return references;
}

std::vector<ImageInput> keyframes_in(Finds finds, std::vector<MediaSource> sources,
                                     const std::optional<Indices>& indices) {
  place(finds, indices);
  std::vector<ImageInput> images;
  for (std::size_t index = 0; index < finds.size(); ++index) {
    if (const auto& start = finds[index].start; start && start->number() != 0)
      start->reject("0 for a first or last frame");
    images.push_back({std::move(sources[index]), keyframe_role(*finds[index].frame)});
  }
  std::ranges::sort(images, {}, &ImageInput::role);
  return images;
}

}  // namespace

void take_inputs(Fields& fields, const LongValues& long_values, Order& order) {
  const std::vector<Task> tasks = take_tasks(fields);
  const bool has_conditions = fields.mentions("conditions") && !is_absent(fields.peek("conditions"));
  const Finds finds = find_media(fields);
  const std::optional<Indices> indices = take_indices(fields);
  if (finds.size() > most_inputs) {
    refuse(errc::invalid_value, finds[most_inputs].source.name,
           fmt::format("the request has {} inputs, which no model takes", finds.size()));
  }

  bool are_references = finds.size() > 2 || std::ranges::count(tasks, Task::Takes::references, &Task::takes) > 0;
  bool are_placed = indices || std::ranges::count(tasks, Task::Takes::keyframes, &Task::takes) > 0;
  std::vector<MediaSource> sources;
  for (const Found& found : finds) {
    const MediaKind kind = sources.emplace_back(read_media_source(found.source, long_values)).kind;
    const bool is_placed = found.frame || found.is_keyframe;
    const bool moves = found.kind != MediaKind::unknown || kind == MediaKind::video || kind == MediaKind::audio;
    are_references |= found.is_reference || (moves && !is_placed);
    are_placed |= is_placed;
  }
  are_references |= !are_placed && std::ranges::any_of(finds, &Found::seems_reference);
  if (are_references) {
    if (indices)
      refuse(
          errc::unsupported_task, indices->name,
          fmt::format("{} places first and last frames, and this request has references; leave it out", indices->name));
    order.references = references_in(finds, std::move(sources));
  } else {
    order.images = keyframes_in(finds, std::move(sources), indices);
    order.images_are_bare = !are_placed;
  }
  take_starts(fields, order.references);
  for (const Task& task : tasks) check_task(task, order);

  const auto lasts = [](const ReferenceInput& each) {
    return each.kind == MediaKind::video || each.kind == MediaKind::audio;
  };
  order.length_follows_sound = has_conditions && std::ranges::count_if(order.references, lasts) == 1;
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
