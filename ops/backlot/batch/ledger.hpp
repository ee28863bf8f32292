#pragma once

#include <map>
#include <set>

#include "ops/backlot/batch/sheet.hpp"
#include "ops/backlot/client/deliverables.hpp"
#include "ops/backlot/client/journal.hpp"

namespace backlot::client {

/// One POST /v1/batches.
struct BatchOrder {
  std::string body;   ///< Until the server has answered.
  std::string batch;  ///< Empty before that, and if it refused.
  std::vector<std::string> takes;
};

/// What is known of a finished video.
struct Clip {
  std::string video;
  std::string seed;
  std::string warnings;
  std::vector<Deliverable> files;
};

/// One clip that a row has asked for. Its id is the digest of the request and a number, which tells equal rows apart.
struct Take {
  std::string order;  ///< The key of the last that it was in.
  std::string name;   ///< Of its row, when that was last ordered or saved.
  std::optional<Clip> clip;
  std::string stem;  ///< Of its files, once all were saved.
};

/// What earlier runs did for an output folder. Each change is on the disk before it is acted on, so a run can be killed
/// at any moment.
class Ledger {
public:
  explicit Ledger(const std::filesystem::path& output);
  static std::filesystem::path folder_in(const std::filesystem::path& output) { return output / ".backlot/batch"; }

  /// The id of each row's take. A row keeps its take wherever it moves, and whatever its name, notes, metadata and
  /// priority become.
  std::vector<std::string> takes_for(const std::vector<SheetRow>& rows) const;
  /// An empty one if it was never ordered.
  const Take& take(const std::string& id) const;
  /// By their idempotency keys.
  const std::map<std::string, BatchOrder>& orders() const { return orders_; }

  /// To be called before the order is sent. Returns its key.
  std::string note_order(const std::vector<std::string>& takes, const std::vector<std::string>& names,
                         const std::string& body);
  void note_answer(const std::string& order, const std::string& batch);
  void note_clip(const std::string& take, const Clip& clip);
  void note_saved(const std::string& take, const std::string& name, const std::string& stem);

  std::filesystem::path draft() const { return journal_.draft(); }
  /// Whether the output folder has no such file, or one that a run wrote and nobody has changed.
  bool may_write(const std::string& file) const;
  /// Whether the file is there, and was last written with `content`: any text that tells what it holds.
  bool holds(const std::string& file, const std::string& content) const;
  /// A file that has this content unchanged, if any does.
  std::optional<std::filesystem::path> copy_of(const std::string& content) const;
  /// Moves the draft there. Throws a Failure unless it may_write.
  void place_draft(const std::string& file, const std::string& content);

private:
  struct Written {
    std::set<std::string> checksums;  ///< One, or also the next while it is being replaced.
    std::string content;
  };

  void apply(const Json& record);

  std::filesystem::path output_;
  std::map<std::string, BatchOrder> orders_;
  std::map<std::string, Take> takes_;
  std::map<std::string, Written> files_;
  std::map<std::string, std::string> file_with_;  ///< By content.
  Journal journal_;                               ///< Last, since it fills the others.
};

BACKLOT_DECLARE_JSON(Clip);

}  // namespace backlot::client
