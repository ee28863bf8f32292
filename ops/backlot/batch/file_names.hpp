#pragma once

#include <map>
#include <set>
#include <string>

#include "ops/backlot/batch/sheet.hpp"

namespace backlot::client {

/// What a row's files are called, before their suffixes: its name, or else its prompt's first words and a part of its
/// take's id. It has no dots or slashes, and is harmless in a shell and on Windows.
std::string wanted_stem(const SheetRow& row, const std::string& take);

/// Hands out stems that differ in more than the case of their letters, which some disks ignore.
class Stems {
public:
  /// False if it is taken.
  bool claim(const std::string& stem);
  /// The first that is free of STEM-2, STEM-3 and so on.
  std::string claim_after(const std::string& stem);

private:
  std::set<std::string> taken_;
  std::map<std::string, int> last_numbers_;
};

}  // namespace backlot::client
