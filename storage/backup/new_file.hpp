#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "scheduler/base/crypto.hpp"
#include "scheduler/base/descriptor.hpp"

namespace backlot::backup {

/// A file of a backup, by its name within the backup's folder.
struct CheckedFile {
  std::string name;
  std::int64_t bytes = 0;
  std::string sha256;

  /// It reads all of the file.
  bool is_intact_in(const std::filesystem::path& folder) const;
};

/// A file for its owner alone, which gets its name only when it is whole and on disk.
class NewFile {
public:
  NewFile(const std::filesystem::path& folder, std::string name);
  ~NewFile();

  void add(std::string_view bytes);
  CheckedFile commit();

private:
  void flush();

  CheckedFile file_;
  std::filesystem::path path_;
  std::filesystem::path partial_;
  Descriptor descriptor_;
  std::string pending_;
  Sha256 hash_;
};

}  // namespace backlot::backup
