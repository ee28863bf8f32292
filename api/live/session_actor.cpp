#include "api/live/session_actor.hpp"

#include "actors/runtime/log.hpp"
#include "api/live/messages.hpp"
#include "api/live/session.hpp"
#include "api/public_error.hpp"
#include "api/request/text.hpp"
#include "api/request/tree.hpp"
#include "storage/redis/subscription.hpp"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(backlot::http::SocketEvent)

namespace backlot::live {
namespace {

using namespace std::chrono_literals;
using Kind = http::SocketEvent::Kind;

constexpr auto first_message_limit = 10s;

enum CloseCode {
  normal = 1000,
  bad_image = 1003,
  bad_request = 1008,
  failed = 1011,
  restarting = 1012,
  try_later = 1013
};

Json error_message(const Error& error) {
  return {{"type", "error"}, {"message", public_error(error).message}, {"error_code", error.code}};
}

class SessionActor : public Actor {
public:
  SessionActor(caf::actor_config& config, ApiContext* api, const LiveClient& client, caf::actor rewriters)
      : Actor{config, "session"},
        api_{*api},
        key_{client.key},
        socket_{client.socket},
        rewriters_{std::move(rewriters)},
        session_{*api, client} {
    may_block_for(60s);  // To store its video.
  }

private:
  caf::message_handler start() override {
    socket_->listen([self = handle()](http::SocketEvent event) { tell(self, std::move(event)); });
    socket_->read_next();
    every(250ms, [this, impatient = Clock::now() + first_message_limit] {
      if (!begun() && Clock::now() > impatient) begin(Json::object());
      advance();
    });
    return {[this](const http::SocketEvent& event) { on(event); },
            [this](const Hint& hint) {
              if (hint.topic == "owner") session_.doubt();
              if (hint.topic != "piece") return advance();
              if (const auto piece = parse_piece(hint.subject)) session_.offer(*piece);
            },
            [this](const Drain&) { end(&Session::hand_over, restarting, "The server is restarting"); }};
  }

  void on_exit() override {
    stopping_.request_stop();
    socket_->listen({});
    socket_->close(failed, "The session failed");  // If nothing has closed it.
    subscription_.reset();
    rewriters_ = nullptr;
  }

  ActorDetails details() const override { return {.detail = session_.id()}; }

  bool begun() const { return subscription_.has_value() && !ended_; }

  void on(const http::SocketEvent& event) {
    if (event.kind == Kind::left) return end(&Session::finish);
    if (event.kind == Kind::lost) return end(&Session::suspend);
    listening_ = false;
    if (end_if_revoked()) return;
    try {
      const Json message = event.kind == Kind::text ? request::parse_json(event.text, "the message") : Json{};
      if (!message.is_object())
        request::refuse(errc::invalid_value, "", "A message must be a JSON object, sent as text.");
      const std::string type = text_in(message, "type");
      if (type == "leave") return end(&Session::finish);
      if (begun() && (type == "session_init_v2" || type == "session_resume")) {
        request::refuse(errc::session_begun, "type",
                        fmt::format("{} must be the first message, within {} seconds. For another video, send "
                                    "end_project_keep_session and then project_init_v1.",
                                    type, first_message_limit.count()));
      }
      if (!begun()) begin(message);
      if (begun()) session_.hear(message);
    } catch (const Failure& failure) {
      socket_->send_text(to_text(error_message(failure.error())));
    }
    if (!begun() && !ended_) listen();
    advance();
  }

  /// Any first message opens the session, as silence does in the end.
  void begin(const Json& first) {
    if (ended_) return;
    try {
      const std::string type = text_in(first, "type");
      if (type == "session_resume") {
        session_.resume(first);
      } else {
        session_.open(type == "session_init_v2" ? first : Json::object());
      }
    } catch (const Failure& failure) {
      const Error& error = failure.error();
      turn_away(*socket_, error,
                error.blame != Blame::request       ? try_later
                : error.code == errc::invalid_image ? bad_image
                                                    : bad_request);
      return end(nullptr);
    }
    RedisPrimary& redis = api_.store.scripts().primary();
    subscription_.emplace(redis, session_channel(redis.url(), session_.id()),
                          [self = handle()](std::string_view topic, std::string_view subject) {
                            tell(self, Hint{std::string{topic}, std::string{subject}});
                          });
  }

  void listen() {
    if (!std::exchange(listening_, true)) socket_->read_next();
  }

  void advance() {
    if (ended_ || end_if_revoked() || !begun()) return;
    if (session_.timed_out()) {
      const auto seconds = api_.settings.live.limit.count() / 1000;
      socket_->send_text(
          to_text({{"type", "session_timeout"}, {"message", fmt::format("A session lasts {} seconds.", seconds)}}));
      return end(&Session::finish, normal, "Session timeout");
    }
    try {
      do {
        write_prompts();
        session_.advance();
      } while (session_.director().draft() && !asking_);
      outage_.note(std::nullopt);
    } catch (const Failure& failure) {
      const Error& error = failure.error();
      const bool taken = error.code == errc::session_taken;
      if (taken || error.code == errc::segment_failed) {
        socket_->send_text(to_text(error_message(error)));
        return taken ? end(nullptr) : end(&Session::finish, failed, "A segment failed");
      }
      if (error.code == errc::budget_exceeded) {
        socket_->send_text(to_text(error_message(error)));
        return end(&Session::finish, bad_request, "budget_exceeded");
      }
      outage_.note(error);
    }
    if (session_.flooded()) return end(&Session::finish, bad_request, "Too many messages before gpu_assigned");
    if (session_.can_hear()) listen();
  }

  /// What it has made is still stored for its tenant, but the client is gone by then and gets no link to it. A client
  /// whose token has only expired may come back with another.
  bool end_if_revoked() {
    if (api_.gate.still_valid(key_)) return false;
    const Error error = lapsed_key_error(key_);
    turn_away(*socket_, error, bad_request);
    end(error.code == errc::token_expired ? &Session::suspend : &Session::finish);
    return true;
  }

  void write_prompts() {
    const RewriterSettings& settings = api_.settings.live.rewriter;
    Director& director = session_.director();
    while (director.draft() && !asking_) {
      const Draft draft = *director.draft();
      if (settings.url.empty() || draft.kind == Draft::Kind::verbatim) {
        director.drafted(draft.serial, without_model(draft));
        continue;
      }
      asking_ = true;
      offload(
          rewriters_, [draft, settings, stop = stopping_.get_token()] { return with_model(draft, settings, stop); },
          [this, draft](Outcome<Rewritten> result) {
            asking_ = false;
            if (result.error) {
              result.value = without_model(draft);
              result.value.error = "The language model is busy, so the text is used as it was typed.";
            }
            session_.director().drafted(draft.serial, result.value);
            advance();
          },
          {key_.tenant});
    }
  }

  /// If the last step fails, the session's hold runs out and a session manager finishes it.
  void end(void (Session::*last_step)(), CloseCode code = normal, const char* reason = "") {
    if (last_step && begun()) outage_.attempt([&] { (session_.*last_step)(); });
    ended_ = true;
    socket_->close(code, reason);
    quit();
  }

  ApiContext& api_;
  ApiKey key_;
  std::shared_ptr<http::WebSocket> socket_;
  caf::actor rewriters_;
  Session session_;
  std::optional<Subscription> subscription_;
  std::stop_source stopping_;
  Outage outage_{"a live session"};
  bool listening_ = true;
  bool asking_ = false;
  bool ended_ = false;
};

}  // namespace

caf::actor spawn_session(caf::actor_system& system, ApiContext& api, LiveClient client, const caf::actor& rewriters) {
  return system.spawn<SessionActor, caf::detached>(&api, std::move(client), rewriters);
}

void turn_away(http::WebSocket& socket, const Error& error, int close_code) {
  socket.send_text(to_text(error_message(error)));
  socket.close(close_code, std::string{error.code.name()});
}

}  // namespace backlot::live
