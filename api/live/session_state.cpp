#include "api/live/session_state.hpp"

namespace backlot::live {
namespace {

// A record has each shot together with its announcement, which it calls "take".

Json shot_record(const Shot& from, const Segment& segment) {
  Json to{{"take", segment}};
  BACKLOT_WRITE_FIELDS(first_frame, job, stopping)
  return to;
}

void read_shot_record(const Json& from, SessionState& state) {
  state.add_segment(from.at("take"));
  Shot& to = state.project.current.value();
  BACKLOT_READ_FIELDS(first_frame, job, stopping)
}

Json project_record(const SessionState& state) {
  const Workflow& from = state.project;
  Json to{{"finished", Json::array()}, {"current", nullptr}};
  BACKLOT_WRITE_FIELDS(video, request, image, frames)
  write_field(to, "last_frame", from.tail);
  if (from.tail_frames > 0) to["tail_frames"] = from.tail_frames;
  if (from.ending) to["ending"] = {{"image", from.ending->image}, {"shots", from.ending->shots}};
  for (const Shot& shot : from.finished)
    to["finished"].push_back(shot_record(shot, state.segment(to["finished"].size())));
  if (from.current) to["current"] = shot_record(*from.current, state.current_segment());
  return to;
}

void read_project_record(const Json& from, SessionState& state) {
  Workflow& to = state.project;
  BACKLOT_READ_FIELDS(video, request, image, tail_frames, frames)
  read_field(from, "last_frame", to.tail);
  if (from.contains("ending")) to.ending = Ending{from["ending"].at("image"), from["ending"].at("shots")};
  for (const Json& shot : from.at("finished")) {
    read_shot_record(shot, state);
    to.finished.push_back(std::exchange(to.current, std::nullopt).value());
  }
  if (!from.at("current").is_null()) read_shot_record(from.at("current"), state);
}

void write_customer(Json& to, const Customer& from) { BACKLOT_WRITE_FIELDS(tenant, allowance, webhook, key) }
void read_customer(const Json& from, Customer& to) { BACKLOT_READ_FIELDS(tenant, allowance, webhook, key) }

}  // namespace

void to_json(Json& to, const SessionState& from) {
  write_customer(to, from.customer);
  BACKLOT_WRITE_FIELDS(priority, ends_at, over, earlier_segments, last_video)
  to["project"] = project_record(from);
  to["story"] = from.director;
}

void from_json(const Json& from, SessionState& to) {
  read_customer(from, to.customer);
  BACKLOT_READ_FIELDS(priority, ends_at, over, earlier_segments, last_video)
  read_project_record(from.at("project"), to);
  read_field(from, "story", to.director);
}

void SessionState::add_segment(Segment segment) {
  project.add_shot(std::exchange(segment.cue.prompt, {}), segment.index > 1);
  announced.resize(project.finished.size());  // A shot may have been given up.
  announced.push_back(std::move(segment));
}

Segment SessionState::segment(std::size_t number) const {
  Segment segment = announced.at(number);
  if (number == project.finished.size() && project.current) segment.cue.prompt = project.current->prompt;
  return segment;
}

}  // namespace backlot::live
