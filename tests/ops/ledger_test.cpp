#include "ops/backlot/batch/ledger.hpp"

#include <fstream>

#include "ops/backlot/batch/file_names.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::client {
namespace {

SheetRow row_of(const std::string& prompt, const std::string& name = "") {
  return {.name = name, .request = {{"prompt", prompt}}};
}

TEST_CASE("a row keeps its take when rows move, go or are renamed, and equal rows have one each") {
  const test::TempDir folder;
  std::vector<std::string> first;
  {
    Ledger ledger{folder.path()};
    first = ledger.takes_for({row_of("rain", "a"), row_of("rain", "b"), row_of("snow")});
    ledger.note_order(first, {"a", "b", ""}, "{}");
  }
  CHECK(first[0] != first[1]);

  const Ledger ledger{folder.path()};
  SheetRow snow = row_of("snow", "named");
  snow.request.update({{"priority", "high"}, {"metadata", {{"scene", "2"}}}});
  CHECK(ledger.takes_for({snow, row_of("rain", "b")}) == std::vector{first[2], first[1]});
  const auto more = ledger.takes_for({row_of("rain", "c"), row_of("rain", "b"), row_of("rain", "a")});
  CHECK(ledger.take(more[0]).order.empty());
  CHECK(more[1] == first[1]);
  CHECK(more[2] == first[0]);
}

TEST_CASE("a record that a crash cut short never happened") {
  const test::TempDir folder;
  const std::string key = Ledger{folder.path()}.note_order({"a-1"}, {""}, "body");
  std::ofstream{Ledger::folder_in(folder.path()) / "journal.jsonl", std::ios::app} << R"({"type":"answer","ba)";
  {
    Ledger ledger{folder.path()};
    CHECK(ledger.orders().at(key).body == "body");
    ledger.note_answer(key, "batch_1");
    CHECK_THAT(test::error_of([&] { Ledger{folder.path()}; }).message, ContainsSubstring("another backlot"));
  }
  CHECK(Ledger{folder.path()}.orders().at(key).batch == "batch_1");
}

TEST_CASE("only a file that a run wrote, and that nobody changed, is replaced") {
  const test::TempDir folder;
  Ledger ledger{folder.path()};
  const auto place = [&](const std::string& file, const std::string& content) {
    test::write_file(ledger.draft(), content);
    ledger.place_draft(file, content);
  };
  place("a.mp4", "first");
  place("a.mp4", "second");
  CHECK(ledger.holds("a.mp4", "second"));
  CHECK(!ledger.copy_of("first"));

  test::write_file(folder / "a.mp4", "graded");
  test::write_file(folder / "b.mp4", "second");
  std::filesystem::create_symlink("nowhere", folder / "c.mp4");
  for (const char* file : {"a.mp4", "b.mp4", "c.mp4"})
    CHECK_THAT(test::error_of([&] { place(file, "third"); }).message, ContainsSubstring("left alone"));
  CHECK(test::read_file(folder / "a.mp4") == "graded");
}

TEST_CASE("a file's name is safe, whatever the row says") {
  const auto [name, stem] = GENERATE(table<std::string, std::string>({{"../../etc/passwd", "etc-passwd"},
                                                                      {"-rf $(x)\n.MP4", "rf-x"},
                                                                      {"Szene_1 Küche 夜", "Szene_1-Küche-夜"},
                                                                      {"NUL", "NUL_"},
                                                                      {std::string(500, 'a'), std::string(120, 'a')},
                                                                      {"..", "a-red-ball-01234567-2"}}));
  CHECK(wanted_stem(row_of("A red ball!", name), "0123456789-2") == stem);
}

TEST_CASE("two rows never share a file, even on a disk that ignores case") {
  Stems stems;
  CHECK(stems.claim("Été"));
  CHECK(stems.claim("été-2"));
  CHECK(!stems.claim("ÉTÉ"));
  CHECK(stems.claim_after("ÉTÉ") == "ÉTÉ-3");
}

}  // namespace
}  // namespace backlot::client
