#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "api/live/rewriter.hpp"
#include "api/request/unread.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::live {

/// A prompt, and where it came from.
struct Cue {
  std::string prompt;
  std::string source;
  std::optional<std::string> prompt_id;
  std::optional<int> seed_prompt_index;
};

/// A segment to make.
struct Segment {
  int index = 0;  ///< From 1 in each stream. Only the first does not go on from the one before.
  Cue cue;
};

enum class Phase { idle, active, ending };

/// All that a Director knows.
struct DirectorState {
  Phase phase = Phase::idle;
  std::optional<std::string> preset_id;
  std::string preset_label;
  int cap = 0;  ///< Of segments, until a rewrite or a restart. 0 is none.
  bool enhancing = true;
  bool extending = false;
  bool looping = false;
  bool paused = false;

  std::vector<std::string> seeds;
  int next_seed = 0;
  std::deque<Cue> appended;
  std::deque<Draft> drafts;
  int drafts_made = 0;
  std::string last_prompt;

  bool streaming = false;
  bool blocked = false;  ///< The client has been told that no prompt is left.
  int iteration = 0;
  int index = 0;
  int made = 0;         ///< With the one under way.
  std::string restart;  ///< Why the stream is to start again, if it is.
  bool lift_cap = false;
};

/// DreamVerse's side of a session: what its messages mean, which prompt comes next, and what the client is told.
/// It is a value with no I/O, and knows nothing of jobs or media.
class Director {
public:
  /// `rewriter` is the name of the language model, if there is one.
  Director(DirectorState& state, std::string rewriter) : state_{state}, rewriter_{std::move(rewriter)} {}

  /// These throw a Failure that blames the request, and then nothing has changed.
  void open_project(const Json& init, int default_cap, bool opens_session);
  void hear(const Json& message, request::ClipTerms terms);

  /// What the rewriter should work on, and what it made of that.
  const Draft* draft() const { return state_.drafts.empty() ? nullptr : &state_.drafts.front(); }
  void drafted(int serial, const Rewritten& result);

  /// Call it when no segment is under way.
  std::optional<Segment> next();
  void finished(const Segment& segment, double milliseconds, double worker_milliseconds);
  void close_project();

  Json stream_start() const;
  Json segment_start(const Segment& segment) const;

  /// For the client, in order. The caller empties it.
  std::deque<Json> outbox;

private:
  void say(const char* type, Json fields = Json::object());
  void append(const Json& message);
  void rewrite(std::string instruction, std::vector<std::string> prompts);
  void ask(Draft draft);
  void rewritten(const Draft& draft, const Rewritten& result);
  void restart_stream();
  void end_stream();
  std::optional<Cue> pick();
  bool capped(int with_more = 0) const;
  bool rewriting() const;
  Json seeds_update(const char* reason) const;

  DirectorState& state_;
  std::string rewriter_;
};

BACKLOT_DECLARE_JSON(Segment);
BACKLOT_DECLARE_JSON(DirectorState);

}  // namespace backlot::live
