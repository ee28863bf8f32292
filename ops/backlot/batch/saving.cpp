#include "ops/backlot/batch/saving.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "ops/backlot/client/replies.hpp"
#include "scheduler/base/content.hpp"
#include "scheduler/base/crypto.hpp"

namespace backlot::client {
namespace {

std::string content_of(const Clip& clip, const Deliverable& file) { return clip.video + file.suffix; }

bool has_files(const Ledger& ledger, const Clip& clip, const std::string& stem) {
  return std::ranges::all_of(
      clip.files, [&](const Deliverable& file) { return ledger.holds(stem + file.suffix, content_of(clip, file)); });
}

bool has_room(const Ledger& ledger, const Clip& clip, const std::string& stem) {
  return std::ranges::all_of(clip.files, [&](const Deliverable& file) {
    return ledger.holds(stem + file.suffix, content_of(clip, file)) || ledger.may_write(stem + file.suffix);
  });
}

Clip clip_in(const Json& video) {
  std::vector<std::string> warnings;
  for (const Json& warning : video.value("warnings", Json::array())) warnings.push_back(text_at(warning, "/message"));
  return {text_at(video, "/id"), to_text(video.value("seed", Json{})), fmt::format("{}", fmt::join(warnings, "; ")),
          deliverables_of(video)};
}

void write_draft(const Ledger& ledger, const Content& content) {
  const Descriptor draft{::open(ledger.draft().c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
  const auto require = [&](bool done) {
    if (!done) throw_errno(Blame::request, errc::output_not_writable, "cannot write " + ledger.draft().string());
  };
  require(static_cast<bool>(draft));
  content.for_each_block([&](std::string_view block) { require(draft.write_all(block.data(), block.size())); });
  require(::fsync(draft.get()) == 0);
}

}  // namespace

std::vector<RowState> starting_states(const Sheet& sheet, const Ledger& ledger, Stems& stems) {
  using enum RowState::Stage;
  std::vector<RowState> states;
  for (const std::string& id : ledger.takes_for(sheet.rows)) {
    RowState state{.row = &sheet.rows[states.size()], .take = id};
    const Take& take = ledger.take(id);
    state.is_from_earlier_run = !take.order.empty() && !ledger.orders().at(take.order).batch.empty();
    if (state.is_from_earlier_run) state.stage = take.clip ? made : ordered;
    if (take.clip) state.video = take.clip->video;
    if (take.clip && take.name == state.row->name && !take.stem.empty() && has_files(ledger, *take.clip, take.stem) &&
        stems.claim(take.stem)) {
      state.stem = take.stem;
      state.stage = saved;
    }
    states.push_back(std::move(state));
  }
  // In this order, so that neither a new row nor a repeated name takes what another row has or asks for.
  for (RowState& state : states) {
    const Take& take = ledger.take(state.take);
    const bool keeps_stem = take.name == state.row->name && !take.stem.empty();
    if (state.stem.empty() && keeps_stem && stems.claim(take.stem)) state.stem = take.stem;
  }
  for (RowState& state : states) {
    if (const std::string wanted = wanted_stem(*state.row, state.take); state.stem.empty() && stems.claim(wanted))
      state.stem = wanted;
  }
  for (RowState& state : states) {
    if (state.stem.empty()) state.stem = stems.claim_after(wanted_stem(*state.row, state.take));
  }
  return states;
}

std::optional<Error> save_files(RowState& state, Ledger& ledger, Stems& stems, PatientClient& server) {
  if (!ledger.take(state.take).clip) {
    const Reply reply = server.ask([&](Http& http) { return http.get("/v1/videos/" + state.video); });
    if (reply.status != 200) return server.refusal_in(reply);
    ledger.note_clip(state.take, clip_in(server.object_in(reply)));
  }
  const Clip& clip = ledger.take(state.take).clip.value();
  while (!has_room(ledger, clip, state.stem)) state.stem = stems.claim_after(wanted_stem(*state.row, state.take));
  for (const Deliverable& file : clip.files) {
    const std::string content = content_of(clip, file);
    if (ledger.holds(state.stem + file.suffix, content)) continue;
    if (const auto copy = ledger.copy_of(content)) {
      write_draft(ledger, Content::of_file(*copy));  // Its row was renamed, and the server may no longer have it.
    } else if (auto refusal = download(server, clip.video, file, ledger.draft())) {
      return refusal;
    }
    ledger.place_draft(state.stem + file.suffix, content);
  }
  ledger.note_saved(state.take, state.row->name, state.stem);
  return std::nullopt;
}

void save_results(const std::string& table, Ledger& ledger) {
  const std::string content = sha256_hex(table);
  if (ledger.holds("results.csv", content)) return;
  write_draft(ledger, Content{table});
  ledger.place_draft("results.csv", content);
}

}  // namespace backlot::client
