#include "api/live/session_record.hpp"

#include "actors/runtime/log.hpp"

namespace backlot::live {

std::chrono::milliseconds session_hold(const ApiContext& api) {
  return api.store.lease() + api.settings.live.reconnect;
}

void SessionRecord::create(const std::string& secret) {
  sessions_.create(claim, state.customer.tenant, state.customer.tenant + " " + secret, saved_ = to_text(state),
                   session_hold(api_));
}

void SessionRecord::adopt(const ClaimedSession& claimed) {
  claim = claimed.claim;
  state = Json::parse(saved_ = claimed.state);
  state.project.session = claim.id;
}

void SessionRecord::save(SessionNeed need) {
  const auto now = std::chrono::steady_clock::now();
  std::string text = to_text(state);
  if (text == saved_ && now < renew_at_) return;
  if (!sessions_.save(claim, text == saved_ ? "" : text, need, session_hold(api_))) throw_session_taken();
  saved_ = std::move(text);
  renew_at_ = now + api_.store.lease() / 4;
}

void SessionRecord::release() {
  if (!sessions_.save(claim, to_text(state), SessionNeed::none, api_.settings.live.reconnect)) throw_session_taken();
}

WorkflowRunner SessionRecord::runner(std::function<void()> save) {
  const auto work_of = [&fleet = api_.fleet](const JobRequest& request) { return fleet.work_of(request); };
  return {{api_.store, api_.objects, api_.settings.limits, work_of, std::move(save)}, state.customer, state.project};
}

bool finish_a_lapsed_session(ApiContext& api) {
  SessionStore sessions{api.store.scripts()};
  const std::optional<ClaimedSession> lapsed = sessions.claim_lapsed(session_hold(api));
  if (!lapsed) return false;
  SessionRecord record{api};
  record.adopt(*lapsed);
  record.state.over = true;
  WorkflowRunner runner = record.runner([&] { record.save(SessionNeed::none); });
  runner.stop();
  runner.store_video(record.claim);
  sessions.remove(record.claim);
  logging::info("{}: ended after {} segments", record.claim.id, record.state.segments());
  return true;
}

}  // namespace backlot::live
