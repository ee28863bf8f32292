#include "api/live/session.hpp"

#include <algorithm>
#include <limits>

#include "actors/runtime/log.hpp"
#include "api/live/messages.hpp"
#include "api/live/project.hpp"
#include "api/public_error.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot::live {
namespace {

/// Replies that may wait for the client to be let in, or to catch up.
constexpr std::size_t max_held_messages = 64;

Instant wall_clock() {
  return std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

void discard(ObjectStore& objects, const StoredObject& object) {
  try {
    objects.remove(object.key);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): it goes with the session's other objects.
  }
}

/// Stands in for the client of a session that has none.
class NoSocket : public http::WebSocket {
public:
  void listen(Listener /*listener*/) override {}
  void read_next() override {}
  void send_text(std::string /*text*/) override {}
  void send_binary(std::string /*bytes*/) override {}
  std::size_t backlog() const override { return 0; }
  void close(int /*code*/, std::string /*reason*/) override {}
};

}  // namespace

std::chrono::milliseconds session_hold(const ApiContext& api) {
  return api.store.lease() + api.settings.live.reconnect;
}

Session::Session(ApiContext& api, LiveClient client)
    : api_{api},
      client_{std::move(client)},
      sessions_{api.store.scripts()},
      director_{state_.story, api.settings.live.rewriter.model},
      feed_{api, state_, director_, *client_.socket} {}

// Beginnings

void Session::open(const Json& init) {
  const ApiKey& key = client_.key;
  claim_ = {"session_" + random_hex(24), random_hex(16)};
  secret_ = random_hex(32);
  state_ = {.tenant = key.tenant, .priority = key.max_priority, .allowance = key.allowance, .key = key.id};
  if (!key.webhook_url.empty()) state_.webhook = {key.webhook_url, key.id, client_.origin};
  start_project(init, true);
  sessions_.create(claim_, state_.tenant + " " + secret_, saved_ = to_text(state_), session_hold(api_));
  logging::info("{}: opened", id());
}

void Session::resume(const Json& request) {
  refuse_unread_fields(request);
  const Cursor cursor{count_in(request, "segments", 0), count_in(request, "chunks", 0)};
  const auto claimed = sessions_.claim(text_in(request, "session_id"),
                                       client_.key.tenant + " " + text_in(request, "resume_token"), session_hold(api_));
  if (claimed) adopt(*claimed);
  if (!claimed || state_.over) {
    throw Failure{Blame::request, "session_not_found",
                  "That session has ended, or its token is wrong. What it made is in GET /v1/videos."};
  }
  feed_.rewind(cursor);
  const Story& story = state_.story;
  send({{"type", "session_resumed"},
        {"session_id", id()},
        {"session_timeout", std::max<Instant>(0, state_.ends_at - wall_clock()) / 1000},
        {"segments", std::clamp(cursor.segments, state_.earlier_segments, state_.segments())},
        {"project_active", story.phase != Phase::idle},
        {"streaming", story.streaming},
        {"paused", story.paused}});
  if (!state_.last_video.empty() && (story.phase == Phase::idle || cursor.segments < state_.earlier_segments)) {
    announce(api_.store.find(std::nullopt, state_.last_video).job);
  }
  state_.story.blocked = false;  // So that it is said again.
  logging::info("{}: resumed after {} segments", id(), cursor.segments);
}

void Session::adopt(const ClaimedSession& claimed) {
  claim_ = claimed.claim;
  state_ = Json::parse(saved_ = claimed.state);
}

void Session::start_project(const Json& init, bool opens_session) {
  Story story = state_.story;
  Director trial{story, api_.settings.live.rewriter.model};
  trial.open_project(init, api_.settings.live.segment_cap, opens_session);
  state_.project = read_project(api_, id(), state_, init);
  state_.story = std::move(story);
  std::ranges::move(trial.outbox, std::back_inserter(director_.outbox));
}

// Running

void Session::hear(const Json& message) {
  if (text_in(message, "type") == "project_init_v1") return start_project(message, false);
  director_.hear(message);
}

bool Session::can_hear() const { return director_.outbox.size() < max_held_messages && !feed_.congested(); }

bool Session::flooded() const { return state_.ends_at == 0 && director_.outbox.size() >= max_held_messages; }

bool Session::timed_out() const { return state_.ends_at > 0 && wall_clock() >= state_.ends_at; }

void Session::advance() {
  Project& project = state_.project;
  follow_segment();
  save();  // A client is never sent what a successor would not know of.
  if (!let_in() || !feed_.catch_up()) return;
  flush();

  if (!project.current && state_.story.phase == Phase::ending) {
    store_video();
    state_.earlier_segments = state_.segments();
    project = {};
    director_.close_project();
  }
  if (!project.current && !feed_.congested()) {
    if (std::optional<Take> take = director_.next()) project.current = {std::move(*take), project.frames};
  }
  const bool unsubmitted = project.current && project.current->job.empty();
  if (unsubmitted) project.current->job = new_job_id();
  save();
  flush();
  if (unsubmitted) submit_segment();
}

/// Sessions share groups segment by segment, so no more are let in at once than there are groups to keep up.
bool Session::let_in() {
  if (state_.ends_at > 0) return true;
  const Overview overview = api_.store.overview();
  const std::string& profile = state_.project.request.profile;
  int serving = 0;
  int groups = 0;
  for (const Group& group : overview.groups) {
    if (!group.serving(overview.now)) continue;
    ++serving;
    groups += group.profile() == profile || group.offers(profile);
  }
  stands_aside_ = serving > 0 && groups == 0;
  const int ahead = sessions_.line(id()).ahead;
  const Json status{{"type", "queue_status"},
                    {"position", std::max(0, ahead - groups + 1)},
                    {"total_gpus", groups},
                    {"available_gpus", std::max(0, groups - ahead)}};
  if (status != queue_status_) send(queue_status_ = status);
  if (ahead >= groups) return false;

  const LiveSettings& settings = api_.settings.live;
  state_.ends_at = wall_clock() + settings.limit.count();
  director_.outbox.push_front({{"type", "gpu_assigned"},
                               {"gpu_id", ahead},
                               {"session_timeout", settings.limit.count() / 1000},
                               {"session_id", id()},
                               {"resume_token", secret_},
                               {"reconnect_seconds", settings.reconnect.count() / 1000}});
  return true;
}

void Session::follow_segment() {
  Project& project = state_.project;
  if (!project.current || project.current->job.empty()) return;
  const std::optional<Job> job = api_.store.find(std::nullopt, project.current->job).job;
  if (!job) {
    save();
    return submit_segment();
  }
  const JobStatus& status = job->status;
  if (status.video) {
    director_.finished(project.current->take, status.ended_at - status.created_at, status.ended_at - status.granted_at);
    feed_.expect(status.video->bytes);
    if (project.last_frame) discard(api_.objects, *project.last_frame);
    add_segment(project, status);
  } else if (state_.story.phase == Phase::ending && status.attempts == 0 &&
             wall_clock() - status.created_at > api_.store.lease().count()) {
    api_.store.remove(state_.tenant, status.id);  // No group may ever come for it.
    project.current.reset();
  } else if (status.state == JobState::cancelled && std::exchange(project.current->stopping, false)) {
    project.current->job.clear();
  } else if (status.ended()) {
    const Error error = public_error(status.error.value());
    throw Failure{Blame::group, "segment_failed",
                  fmt::format("Segment {} failed: {}", project.current->take.index, error.message)};
  }
}

void Session::submit_segment() {
  const NewJob job = segment_job(id(), state_);
  // A full queue of ordinary jobs must not stall a session, which adds only one.
  constexpr std::int64_t unlimited = std::numeric_limits<std::int32_t>::max();
  const QueueLimits limits{unlimited, unlimited, api_.settings.limits.retention};
  if (api_.store.submit(job, limits).job || std::exchange(held_up_, job.id) == job.id) return;
  send({{"type", "error"},
        {"error_code", "quota_exceeded"},
        {"message", "This API key has as many jobs waiting as it may. The session goes on when one has started."}});
}

// Endings

void Session::suspend() {
  if (state_.ends_at == 0) return finish();
  attached_ = false;
  stop_segment();
  hand_over();
}

void Session::hand_over() {
  attached_ = false;
  if (!sessions_.save(claim_, to_text(state_), SessionNeed::none, api_.settings.live.reconnect)) throw_session_taken();
}

void Session::finish() {
  state_.over = true;
  attached_ = false;
  stop_segment();
  store_video();
  sessions_.remove(claim_);
  logging::info("{}: ended after {} segments", id(), state_.segments());
}

void Session::finish_lapsed(ApiContext& api, const ClaimedSession& lapsed) {
  Session session{api, {.socket = std::make_shared<NoSocket>()}};
  session.adopt(lapsed);
  session.finish();
}

void Session::stop_segment() {
  std::optional<Shot>& shot = state_.project.current;
  const bool submitted = shot && !shot->job.empty();
  if (submitted) shot->stopping = true;
  doubt();
  save();  // The job may be a new owner's by now.
  if (!submitted) return;
  const std::optional<Job> job = api_.store.cancel(state_.tenant, shot->job).job;
  if (job && job->status.video) {
    follow_segment();
  } else {
    shot->job.clear();
    shot->stopping = false;
  }
  save();
}

void Session::store_video() {
  try {
    const std::optional<Job> video = store_project(api_, claim_, state_, [this] { save(); });
    if (video) state_.last_video = video->status.id;
    announce(video);
  } catch (const Failure& failure) {
    const std::string& video = state_.project.video;
    if (failure.error().code != "session_taken" && std::exchange(held_up_, video) != video) {
      send({{"type", "error"},
            {"error_code", "not_stored_yet"},
            {"message", fmt::format("{} is not stored yet, and will be tried again: {}", video,
                                    public_error(failure.error()).message)}});
    }
    throw;
  }
}

void Session::announce(const std::optional<Job>& video) {
  if (video) send({{"type", "video_stored"}, {"video", video_object(api_, client_.origin, *video)}});
}

void Session::save() {
  const auto now = std::chrono::steady_clock::now();
  std::string text = to_text(state_);
  if (text == saved_ && now < renew_at_) return;
  SessionNeed demand = SessionNeed::none;
  if (attached_ && state_.ends_at == 0 && !stands_aside_) demand = SessionNeed::waiting;
  // From one segment to the next it keeps its place.
  const Story& story = state_.story;
  if (attached_ && state_.ends_at > 0 &&
      (state_.project.current || (story.streaming && !story.blocked && !story.paused)))
    demand = SessionNeed::busy;
  if (!sessions_.save(claim_, text == saved_ ? "" : text, demand, session_hold(api_))) throw_session_taken();
  saved_ = std::move(text);
  renew_at_ = now + api_.store.lease() / 4;
}

void Session::flush() {
  for (; !director_.outbox.empty(); director_.outbox.pop_front()) send(director_.outbox.front());
}

void Session::send(const Json& message) { client_.socket->send_text(to_text(message)); }

}  // namespace backlot::live
