#pragma once

#include <cstdint>
#include <string>

#include "tests/workers/models/h3/tiny.hpp"

namespace backlot::test {

/// A copy of the small checkpoint that a test may damage. Files are named from its root.
class EditedModel {
public:
  explicit EditedModel(const std::filesystem::path& original = tiny_model());

  std::filesystem::path root() const { return folder_ / "model"; }

  /// Replaces the first `from` in a file.
  void replace(const std::string& file, std::string_view from, std::string_view to) const;

  /// Sets `count` of a tensor's 16-bit words, from number `first`, in the weights at `stem`.
  void overwrite(const std::string& stem, const std::string& tensor, std::size_t first, std::size_t count,
                 std::uint16_t word) const;

private:
  TempDir folder_;
};

}  // namespace backlot::test
