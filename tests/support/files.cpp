#include "tests/support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "tests/support/skip.hpp"

namespace backlot::test {

namespace fs = std::filesystem;

fs::path source_path(std::string_view relative) { return fs::path{BACKLOT_SOURCE_DIR} / relative; }

std::optional<fs::path> release_path(std::string_view relative) {
  const char* root = std::getenv("BACKLOT_H3_RELEASE");
  if (root && fs::exists(fs::path{root} / relative)) return fs::path{root} / relative;
  note_skip(fmt::format("it needs '{}' of MiniMax's release; set BACKLOT_H3_RELEASE", relative));
  return std::nullopt;
}

std::optional<fs::path> ltx2_release() {
  const char* root = std::getenv("BACKLOT_LTX2_RELEASE");
  if (root && fs::exists(fs::path{root} / "tensors.tsv")) return root;
  note_skip("it needs the configs of LTX-2's release; set BACKLOT_LTX2_RELEASE");
  return std::nullopt;
}

std::string read_file(const fs::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw_errno(Blame::group, errc::internal_error, "reading " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

void write_file(const fs::path& path, std::string_view content) {
  std::ofstream file{path, std::ios::binary};
  if (!(file << content << std::flush)) throw_errno(Blame::group, errc::internal_error, "writing " + path.string());
}

std::vector<Json> read_json_lines(const fs::path& path) {
  std::istringstream text{read_file(path)};
  std::vector<Json> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "backlot-test-XXXXXX";
  if (!mkdtemp(name.data())) throw_errno(Blame::group, errc::internal_error, "creating " + name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace backlot::test
