#include "ops/backlot/film/render.hpp"

#include <fmt/format.h>

#include "ops/backlot/client/clip_file.hpp"
#include "ops/backlot/client/deliverables.hpp"
#include "ops/backlot/client/replies.hpp"
#include "ops/backlot/client/video_service.hpp"
#include "ops/backlot/film/shot_progress.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/printable.hpp"

namespace backlot::client {
namespace {

std::filesystem::path writable_output(const std::filesystem::path& path) {
  check_writable(path);
  // A link is followed, not replaced.
  return std::filesystem::is_symlink(path) ? std::filesystem::weakly_canonical(path) : path;
}

bool is_under_way(const Json& video) { return video.at("status") == "queued" || video.at("status") == "in_progress"; }

/// Without the "shots[2]: " before it, since people count from 1.
std::string bare_message(const std::string& message, const std::string& param) {
  const std::size_t end = message.find("]: ");
  return end != std::string::npos && param.starts_with(message.substr(0, end + 1)) ? message.substr(end + 3) : message;
}

Failure placed_in(const Film& film, Error error) {
  error.message = fmt::format("{}: {}", film.place_of(error.param), bare_message(error.message, error.param));
  return Failure{error};
}

void show_warnings(const Film& film, const Json& sequence, ProgressDisplay& display) {
  std::set<std::string> shown;
  for (const Json& warning : sequence.value("warnings", Json::array())) {
    const std::string param = text_at(warning, "/param");
    if (const std::string message = bare_message(text_at(warning, "/message"), param); shown.insert(message).second)
      display.say(fmt::format("warning: {}: {}", film.place_of(param), printable(message)));
  }
}

Failure failure_of(const Film& film, const Json& sequence) {
  std::vector<std::string> reasons;
  for (std::size_t index = 0; const Json& shot : sequence.value("shots", Json::array())) {
    const std::string place = film.place_of(fmt::format("shots[{}]", index++));
    if (const std::string code = text_at(shot, "/error/code"); !code.empty() && code != errc::cancelled.name())
      reasons.push_back(fmt::format("{} failed: {}", place, printable(text_at(shot, "/error/message"))));
  }
  if (reasons.empty()) {
    reasons.push_back(fmt::format("{} failed: {}", text_at(sequence, "/id"),
                                  printable(text_at(sequence, "/error/message", "no reason was given"))));
  }
  return {Blame::group, ErrorCode::named(text_at(sequence, "/error/code", "job_failed")),
          fmt::format("{}\nThe finished shots are kept, and the next run renders the rest.", fmt::join(reasons, "\n"))};
}

}  // namespace

Render::Render(Film film, const std::filesystem::path& output, const std::string& maker)
    : film_{std::move(film)},
      digest_{sha256_hex(to_text(film_.request))},
      output_{writable_output(output)},
      folder_{output_.parent_path() / ".backlot" /
              fmt::format("film-{}{}{}", film_.path.stem().string(), maker.empty() ? "" : "-", maker)},
      journal_{folder_, [this](const Json& record) { apply(record); }} {
  if (std::error_code ignored; std::filesystem::equivalent(film_.path, output_, ignored))
    throw Failure{Blame::request, errc::output_not_writable, "-o names the film's own file; give it an MP4's name"};
}

void Render::apply(const Json& record) {
  const Json& type = record.at("type");
  if (type == "order") {
    pending_ = record;
  } else if (type == "answer") {
    if (const std::string id = record.at("sequence"); !id.empty()) {
      if (!sequence_.empty()) earlier_.push_back(sequence_);
      sequence_ = id;
      sequence_digest_ = pending_.at("digest");
    }
    pending_ = nullptr;
  } else if (type == "writing") {
    written_.insert(record.at("sha256").get<std::string>());
  } else if (type == "saved") {
    earlier_.clear();
    if (record.at("output") == output_.filename().string()) saved_ = record;
  }
}

std::filesystem::path Render::path_for(const std::string& suffix) const {
  return suffix == ".mp4" ? output_ : std::filesystem::path{output_}.replace_extension() += suffix;
}

bool Render::is_up_to_date(const std::string& server) const {
  if (saved_.is_null() || saved_.at("digest") != digest_ || saved_.at("server") != sha256_hex(server)) return false;
  for (const auto& [suffix, sha256] : saved_.at("files").items()) {
    if (sha256 != sha256_of_file(path_for(suffix))) return false;
  }
  fmt::print(stderr, "backlot: {} is up to date\n", output_.string());
  return true;
}

/// Returns the server's reason if it was rejected.
std::optional<Error> Render::send_order(PatientClient& server) {
  const std::string body = pending_.at("body");
  const std::string key = pending_.at("key");
  const Reply reply = server.ask([&](Http& http) { return http.post_once("/v1/sequences", body, key); });
  const bool rejected = is_rejection(reply);
  journal_.add({{"type", "answer"}, {"sequence", rejected ? "" : text_at(server.object_in(reply), "/id")}});
  return rejected ? std::optional{server.refusal_in(reply)} : std::nullopt;
}

/// The last one, if it is of this film and has not failed. Otherwise a new one, which takes over what it can of that.
Json Render::sequence_for_film(PatientClient& server, ProgressDisplay& display) {
  // An order that is noted will be sent, even if the film changes. So a wrong URL or key must show before that.
  server.object_in(server.ask([](Http& http) { return http.get("/v1/models"); }));
  if (!pending_.is_null()) send_order(server);
  Json body = film_.request;
  if (!sequence_.empty()) {
    std::optional<Json> last = server.find("/v1/videos/" + sequence_);
    if (last && sequence_digest_ == digest_ && last->at("status") != "failed") return std::move(*last);
    if (last) body["reuse"] = sequence_;
    if (!last) display.say(fmt::format("the server does not have {}, so every shot is rendered", sequence_));
  }
  film_.files.upload(server, body);
  journal_.add({{"type", "order"}, {"key", random_hex(32)}, {"digest", digest_}, {"body", to_text(body)}});
  if (const std::optional<Error> rejection = send_order(server)) throw placed_in(film_, *rejection);
  return server.object_in(server.ask([&](Http& http) { return http.get("/v1/videos/" + sequence_); }));
}

void Render::retire_earlier(PatientClient& server, bool removes) {
  for (const std::string& id : earlier_) {
    if (removes) {
      server.ask([&](Http& http) { return http.remove("/v1/videos/" + id); });
    } else if (const auto earlier = server.find("/v1/videos/" + id); earlier && is_under_way(*earlier)) {
      server.cancel("/v1/videos/" + id);
    }
  }
}

/// The user named only the MP4. A format's name may be that of their own file, even of the film's soundtrack.
void Render::require_own(const std::filesystem::path& path) const {
  std::error_code ignored;
  const bool is_there = std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  if (path == output_ || !is_there || written_.contains(sha256_of_file(path))) return;
  throw Failure{Blame::request, errc::output_not_writable,
                fmt::format("{} was written or changed by something else, so it is left alone; move it away and run "
                            "the command again, which renders nothing twice",
                            path.string())};
}

void Render::save(const Json& sequence, PatientClient& server, const std::string& server_name) {
  const std::vector<Deliverable> deliverables = deliverables_of(sequence);
  for (const Deliverable& file : deliverables) require_own(path_for(file.suffix));
  Json files;
  for (const Deliverable& file : deliverables) {
    const std::filesystem::path path = path_for(file.suffix);
    if (const auto refusal = download(server, sequence_, file, journal_.draft())) throw Failure{*refusal};
    files[file.suffix] = sha256_of_file(journal_.draft());
    journal_.add({{"type", "writing"}, {"sha256", files[file.suffix]}});
    if (std::rename(journal_.draft().c_str(), path.c_str()) != 0)
      throw_errno(Blame::request, errc::output_not_writable, "cannot write " + path.string());
  }
  // A private server would keep every version of the film, where nobody can get at them.
  if (server_name.empty()) retire_earlier(server, true);
  journal_.add({{"type", "saved"},
                {"output", output_.filename().string()},
                {"digest", digest_},
                {"server", sha256_hex(server_name)},  // A URL may hold a password.
                {"files", files}});
}

int Render::run(const Endpoint& endpoint, const std::string& server_name) {
  ProgressDisplay display;
  PatientClient server{endpoint, display};
  try {
    Json sequence = sequence_for_film(server, display);
    retire_earlier(server, false);
    show_warnings(film_, sequence, display);

    ShotProgress progress{display};
    for (progress.show(sequence); is_under_way(sequence); progress.show(sequence)) {
      PatientClient::pause();
      sequence = server.object_in(server.ask([&](Http& http) { return http.get("/v1/videos/" + sequence_); }));
    }
    if (sequence.at("status") != "completed") throw failure_of(film_, sequence);

    save(sequence, server, server_name);
    for (const Deliverable& file : deliverables_of(sequence)) {
      const std::string details = fmt::format(" ({}, {} s)", text_at(sequence, "/size"), text_at(sequence, "/seconds"));
      display.say(fmt::format("wrote {}{}", path_for(file.suffix).string(), file.variant.empty() ? details : ""));
    }
    if (sequence.value("synthetic", Json{}) == true) display.say(synthetic_notice);
    return 0;
  } catch (const Interrupted&) {
    display.say("interrupted; the same command goes on from here");
    if (!server_name.empty() && !sequence_.empty())
      display.say(fmt::format("the server keeps rendering, unless you POST /v1/videos/{}/cancel", sequence_));
    return interrupted_status;
  }
}

}  // namespace backlot::client
