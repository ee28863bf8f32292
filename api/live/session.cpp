#include "api/live/session.hpp"

#include <algorithm>

#include "actors/runtime/log.hpp"
#include "api/access/scopes.hpp"
#include "api/live/messages.hpp"
#include "api/live/project.hpp"
#include "api/public_error.hpp"
#include "api/videos/video_object.hpp"
#include "scheduler/base/crypto.hpp"
#include "storage/jobs/budgets.hpp"

namespace backlot::live {
namespace {

/// Replies that may wait for the client to be let in, or to catch up.
constexpr std::size_t max_held_messages = 64;

}  // namespace

Session::Session(ApiContext& api, LiveClient client)
    : api_{api},
      client_{std::move(client)},
      sessions_{api.store.scripts()},
      record_{api},
      runner_{record_.runner([this] { save(); })},
      director_{state_.director, api.settings.live.rewriter.model},
      feed_{api, state_, director_, *client_.socket} {}

// Beginnings

void Session::open(const Json& init) {
  const ApiKey& key = client_.key;
  if (key.monthly_gpu_seconds > 0) require_budget(api_.store.scripts(), key.id);
  record_.claim = {"session_" + random_hex(24), random_hex(16)};
  secret_ = random_hex(32);
  state_ = {.customer = {.tenant = key.tenant, .allowance = key.allowance, .key = key.id},
            .priority = key.max_priority};
  if (!key.webhook_url.empty()) state_.customer.webhook = {key.webhook_url, key.id, client_.origin};
  start_project(init, true);
  record_.create(holder_mark(key) + secret_);
  logging::info("{}: opened", id());
}

void Session::resume(const Json& request) {
  const ModelFamily& family = api_.settings.profiles.front().family();
  refuse_unread_fields(request, {family, family.format.fps});
  const Cursor cursor{count_in(request, "segments", 0), count_in(request, "chunks", 0)};
  const std::string secret = holder_mark(client_.key) + text_in(request, "resume_token");
  const auto claimed =
      sessions_.claim(text_in(request, "session_id"), client_.key.tenant + " " + secret, session_hold(api_));
  if (claimed) record_.adopt(*claimed);
  if (!claimed || state_.over) {
    throw Failure{Blame::request, errc::session_not_found,
                  "That session has ended, or its token is wrong. What it made is in GET /v1/videos."};
  }
  feed_.rewind(cursor);
  const DirectorState& director = state_.director;
  send({{"type", "session_resumed"},
        {"session_id", id()},
        {"session_timeout", std::max<Instant>(0, state_.ends_at - wall_clock()) / 1000},
        {"segments", std::clamp(cursor.segments, state_.earlier_segments, state_.segments())},
        {"project_active", director.phase != Phase::idle},
        {"streaming", director.streaming},
        {"paused", director.paused}});
  if (!state_.last_video.empty() && (director.phase == Phase::idle || cursor.segments < state_.earlier_segments)) {
    announce(api_.store.find(std::nullopt, state_.last_video).job);
  }
  state_.director.blocked = false;  // So that it is said again.
  logging::info("{}: resumed after {} segments", id(), cursor.segments);
}

void Session::start_project(const Json& init, bool opens_session) {
  DirectorState director = state_.director;
  Director trial{director, api_.settings.live.rewriter.model};
  trial.open_project(init, api_.settings.live.segment_cap, opens_session);
  state_.project = read_project(api_, client_.key, id(), state_, init);
  state_.director = std::move(director);
  std::ranges::move(trial.outbox, std::back_inserter(director_.outbox));
}

// Running

void Session::hear(const Json& message) {
  if (text_in(message, "type") == "project_init_v1") return start_project(message, false);
  if (text_in(message, "type") == "segment_status") return tell_status();
  const JobRequest& request = state_.project.request;
  check_for_project(api_, request, message);
  director_.hear(message, {family_named(request.family), request.spec.format.fps});
}

void Session::tell_status() {
  const std::optional<Shot>& shot = state_.project.current;
  const auto job = shot && !shot->job.empty() ? api_.store.find(std::nullopt, shot->job).job : std::nullopt;
  if (!job) return;
  const Json video = video_object(api_, client_.origin, *job, {});
  Json status{{"type", "segment_status"}, {"segment_idx", state_.current_segment().index}};
  for (const char* name : {"stage", "progress", "queue_position", "eta_seconds"}) status[name] = video[name];
  director_.outbox.push_back(std::move(status));
}

bool Session::can_hear() const { return director_.outbox.size() < max_held_messages && !feed_.congested(); }

bool Session::flooded() const { return state_.ends_at == 0 && director_.outbox.size() >= max_held_messages; }

bool Session::timed_out() const { return state_.ends_at > 0 && wall_clock() >= state_.ends_at; }

void Session::advance() {
  Workflow& project = state_.project;
  report(runner_.follow(state_.director.phase == Phase::ending));
  save();  // A client is never sent what a successor would not know of.
  if (!let_in() || !feed_.catch_up()) return;
  flush();

  if (!project.current && state_.director.phase == Phase::ending) {
    store_video();
    state_.earlier_segments = state_.segments();
    project = {};
    director_.close_project();
  }
  if (!project.current && !feed_.congested()) {
    if (std::optional<Segment> segment = director_.next()) state_.add_segment(std::move(*segment));
  }
  save();
  flush();
  report(runner_.submit());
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

void Session::report(const ShotNews& news) {
  const Workflow& project = state_.project;
  if (const auto& job = news.finished) {
    director_.finished(state_.segment(project.finished.size() - 1), job->ended_at - job->created_at,
                       job->ended_at - job->granted_at);
    feed_.expect(job->video.value().bytes);
  }
  if (news.failure) {
    throw Failure{
        Blame::group, errc::segment_failed,
        fmt::format("Segment {} failed: {}", state_.current_segment().index, public_error(*news.failure).message)};
  }
  if (news.over_quota && std::exchange(held_up_, project.current->job) != project.current->job) {
    send({{"type", "error"},
          {"error_code", errc::quota_exceeded},
          {"message", "This API key has as many jobs waiting as it may. The session goes on when one has started."}});
  }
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
  record_.release();
}

void Session::finish() {
  state_.over = true;
  attached_ = false;
  stop_segment();
  store_video();
  sessions_.remove(record_.claim);
  logging::info("{}: ended after {} segments", id(), state_.segments());
}

void Session::stop_segment() {
  doubt();
  report(runner_.stop());
}

void Session::store_video() {
  try {
    const std::optional<Job> video = runner_.store_video(record_.claim);
    if (video) state_.last_video = video->status.id;
    announce(video);
  } catch (const Failure& failure) {
    const std::string& video = state_.project.video;
    if (failure.error().code != errc::session_taken && std::exchange(held_up_, video) != video) {
      send({{"type", "error"},
            {"error_code", errc::not_stored_yet},
            {"message", fmt::format("{} is not stored yet, and will be tried again: {}", video,
                                    public_error(failure.error()).message)}});
    }
    throw;
  }
}

void Session::announce(const std::optional<Job>& video) {
  const KeySecret reader = secret_in(client_.key);
  if (video) send({{"type", "video_stored"}, {"video", video_object(api_, client_.origin, *video, reader)}});
}

void Session::save() {
  const DirectorState& director = state_.director;
  // From one segment to the next it keeps its place.
  const bool playing = state_.project.current || (director.streaming && !director.blocked && !director.paused);
  SessionNeed need = SessionNeed::none;
  if (attached_ && state_.ends_at == 0 && !stands_aside_) need = SessionNeed::waiting;
  if (attached_ && state_.ends_at > 0 && playing) need = SessionNeed::busy;
  record_.save(need);
}

void Session::flush() {
  for (; !director_.outbox.empty(); director_.outbox.pop_front()) send(director_.outbox.front());
}

void Session::send(const Json& message) { client_.socket->send_text(to_text(message)); }

}  // namespace backlot::live
