#include "ops/backlot/batch/ledger.hpp"

#include <deque>

#include <fmt/core.h>

#include "scheduler/base/crypto.hpp"

namespace backlot::client {
namespace {

/// Of all that decides the clip.
std::string digest_of(Json request) {
  request.erase("metadata");
  request.erase("priority");
  return sha256_hex(to_text(request)).substr(0, 24);
}

}  // namespace

BACKLOT_JSON(Clip, video, seed, warnings, files)

Ledger::Ledger(const std::filesystem::path& output)
    : output_{output}, journal_{folder_in(output), [this](const Json& record) { apply(record); }} {}

void Ledger::apply(const Json& record) {
  const auto text = [&](const char* name) { return record.at(name).get<std::string>(); };
  const std::string type = text("type");
  if (type == "order") {
    const BatchOrder& order = orders_[text("key")] = {text("body"), "", record.at("takes")};
    for (std::size_t index = 0; index < order.takes.size(); ++index)
      takes_[order.takes[index]] = {text("key"), record.at("names").at(index)};
  } else if (type == "answer") {
    BatchOrder& order = orders_.at(text("key"));
    order = {"", text("batch"), std::move(order.takes)};
  } else if (type == "clip") {
    takes_.at(text("take")).clip = record.at("clip").get<Clip>();
  } else if (type == "saved") {
    takes_.at(text("take")).name = text("name");
    takes_.at(text("take")).stem = text("stem");
  } else if (type == "writing") {
    files_[text("file")].checksums.insert(text("sha256"));
    files_[text("file")].content.clear();
  } else if (type == "written") {
    files_[text("file")] = {{text("sha256")}, text("content")};
    file_with_[text("content")] = text("file");
  }
}

std::vector<std::string> Ledger::takes_for(const std::vector<SheetRow>& rows) const {
  std::map<std::string, std::vector<std::size_t>> alike;
  for (std::size_t index = 0; index < rows.size(); ++index) alike[digest_of(rows[index].request)].push_back(index);

  std::vector<std::string> ids(rows.size());
  for (const auto& [digest, indices] : alike) {
    int number = 1;
    const auto numbered = [&, &digest = digest] { return fmt::format("{}-{}", digest, number); };
    std::vector<std::string> known;
    for (; takes_.contains(numbered()); ++number) known.push_back(numbered());
    // With fewer rows than before, the takes that were finished are the ones to keep.
    if (known.size() > indices.size())
      std::ranges::stable_partition(known, [&](const std::string& id) { return take(id).clip.has_value(); });

    std::map<std::string, std::deque<std::string>> by_name;
    for (const std::string& id : known) by_name[take(id).name].push_back(id);
    std::set<std::string> given;
    for (const std::size_t index : indices) {
      std::deque<std::string>& namesakes = by_name[rows[index].name];
      if (namesakes.empty()) continue;
      given.insert(ids[index] = namesakes.front());
      namesakes.pop_front();
    }
    std::erase_if(known, [&](const std::string& id) { return given.contains(id); });
    auto spare = known.begin();
    for (const std::size_t index : indices) {
      if (!ids[index].empty()) continue;
      if (spare != known.end()) {
        ids[index] = *spare++;
      } else {
        ids[index] = numbered();
        ++number;
      }
    }
  }
  return ids;
}

const Take& Ledger::take(const std::string& id) const {
  static const Take unordered;
  const auto found = takes_.find(id);
  return found == takes_.end() ? unordered : found->second;
}

std::string Ledger::note_order(const std::vector<std::string>& takes, const std::vector<std::string>& names,
                               const std::string& body) {
  std::string key = random_hex(32);
  journal_.add({{"type", "order"}, {"key", key}, {"takes", takes}, {"names", names}, {"body", body}});
  return key;
}

void Ledger::note_answer(const std::string& order, const std::string& batch) {
  journal_.add({{"type", "answer"}, {"key", order}, {"batch", batch}});
}

void Ledger::note_clip(const std::string& take, const Clip& clip) {
  journal_.add({{"type", "clip"}, {"take", take}, {"clip", clip}});
}

void Ledger::note_saved(const std::string& take, const std::string& name, const std::string& stem) {
  journal_.add({{"type", "saved"}, {"take", take}, {"name", name}, {"stem", stem}});
}

bool Ledger::may_write(const std::string& file) const {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(output_ / file, ignored);
  if (!std::filesystem::exists(status)) return true;
  const auto written = files_.find(file);
  return written != files_.end() && std::filesystem::is_regular_file(status) &&
         written->second.checksums.contains(sha256_of_file(output_ / file));
}

bool Ledger::holds(const std::string& file, const std::string& content) const {
  const auto written = files_.find(file);
  std::error_code ignored;
  return written != files_.end() && written->second.content == content &&
         std::filesystem::exists(output_ / file, ignored);
}

std::optional<std::filesystem::path> Ledger::copy_of(const std::string& content) const {
  const auto file = file_with_.find(content);
  if (file == file_with_.end() || !holds(file->second, content) || !may_write(file->second)) return std::nullopt;
  return output_ / file->second;
}

void Ledger::place_draft(const std::string& file, const std::string& content) {
  const std::filesystem::path path = output_ / file;
  const std::string sha256 = sha256_of_file(draft());
  if (!may_write(file)) {
    throw Failure{Blame::request, errc::output_not_writable,
                  fmt::format("{} was written or changed by something else, so it is left alone; move it away, or "
                              "choose another --output",
                              path.string())};
  }
  journal_.add({{"type", "writing"}, {"file", file}, {"sha256", sha256}});
  if (std::rename(draft().c_str(), path.c_str()) != 0)
    throw_errno(Blame::request, errc::output_not_writable, "cannot write " + path.string());
  journal_.add({{"type", "written"}, {"file", file}, {"sha256", sha256}, {"content", content}});
}

}  // namespace backlot::client
