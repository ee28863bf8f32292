#include "api/live/feed.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "actors/workflow/joining.hpp"
#include "workers/media/video/fragment_encoder.hpp"

namespace backlot::live {
namespace {

/// Beyond this, no further segment is made or sent until the client has read more.
constexpr std::size_t max_backlog = 8 << 20;

}  // namespace

bool Feed::congested() const { return socket_.backlog() > max_backlog; }

void Feed::rewind(Cursor cursor) {
  const int known = std::clamp(cursor.segments, state_.earlier_segments, state_.segments());
  cursor_ = {known, known == cursor.segments ? cursor.pieces : 0};
  recapping_ = true;
}

void Feed::offer(const Piece& piece) {
  const std::optional<Shot>& shot = state_.project.current;
  const bool next = !recapping_ && cursor_.segments == state_.segments() && piece.number == cursor_.pieces;
  if (next && shot && shot->job == piece.job) send_piece(*shot, piece.bytes);
}

bool Feed::catch_up() {
  while (cursor_.segments < state_.segments()) {
    if (congested()) return false;
    const Shot& shot = state_.project.finished.at(cursor_.segments - state_.earlier_segments);
    if (const auto stored = whole_ ? std::nullopt : read_shot(api_.store, api_.objects, shot)) {
      Segment segment = state_.segment(cursor_.segments - state_.earlier_segments);
      segment.cue.prompt = stored->job.request.spec.prompt;
      announce(segment);
      const std::vector<std::string_view> pieces = pieces_of(stored->file);
      while (cursor_.pieces < std::ssize(pieces)) send_piece(shot, pieces[cursor_.pieces]);
    }
    Json complete = about("media_segment_complete");
    complete["chunks"] = cursor_.pieces;
    socket_.send_text(to_text(complete));
    cursor_ = {cursor_.segments + 1, 0};
    bytes_sent_ = 0;
    whole_ = false;
  }
  if (state_.project.current) announce(state_.current_segment());
  recapping_ = false;
  return true;
}

void Feed::announce(const Segment& segment) {
  if (!recapping_ || cursor_.pieces > 0) return;
  if (segment.index == 1) socket_.send_text(to_text(director_.stream_start()));
  socket_.send_text(to_text(director_.segment_start(segment)));
}

void Feed::send_piece(const Shot& shot, std::string_view bytes) {
  if (cursor_.pieces++ == 0) {
    const MediaFormat format = state_.project.request.spec.format;
    Json init = about("media_init");
    init.update({{"mime", segment_mime},
                 {"mode", "av_fmp4"},
                 {"video_id", state_.project.video},
                 {"start_seconds", static_cast<double>(first_sample(shot.first_frame, format)) / format.sample_rate}});
    socket_.send_text(to_text(init));
  }
  bytes_sent_ += std::ssize(bytes);
  socket_.send_binary(std::string{bytes});
}

Json Feed::about(const char* type) const {
  return {{"type", type},
          {"segment_idx", state_.announced.at(cursor_.segments - state_.earlier_segments).index},
          {"stream_id", fmt::format("segment-{}", cursor_.segments + 1)}};
}

}  // namespace backlot::live
