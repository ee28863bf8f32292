#pragma once

#include "api/sequences/planner.hpp"

/// The shots of a retake: an old sequence's, with or without changes, and new ones. These throw Failures.
namespace backlot {

/// One of a retake's `shots`.
struct ListedShot {
  std::optional<std::size_t> number;  ///< In the old sequence, unless it is new.
  ShotOrder changes;
};

/// Removes `shot`, which is one of so many.
std::optional<std::size_t> take_shot_number(Json& root, std::size_t shots);

/// Removes `shots`. Empty if there is no such field.
std::vector<ListedShot> take_listed_shots(request::Tree& tree, const JobRequest& old,
                                          std::span<const ModelProfile> profiles);

/// It comes after the search for a repeat, which is read beside the sequence that it made, and that may be shorter.
void check_numbers(std::span<const ListedShot> listed, std::size_t shots);

bool changes_nothing(const ShotOrder& shot);
bool needs_enhancing(const ListedShot& shot, const Job& sequence);

/// With no changes, it gets a new seed. It blocks.
void add_retaken(const Call& call, const Job& sequence, const PlannedShot& old, ShotOrder changes,
                 SequencePlanner& planner);

/// An old shot with no changes stays as it is. It blocks.
void add_listed(const Call& call, const Job& sequence, std::vector<ListedShot> listed, SequencePlanner& planner);

}  // namespace backlot
