#include "workers/text/gemma_tokenizer.hpp"

#include <ctime>
#include <future>
#include <random>

#include <sentencepiece_processor.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::gemma_test {
namespace {

using Ids = std::vector<std::int32_t>;

const std::filesystem::path tiny = test::source_path("ops/models/tiny-ltx2/tokenizer");

Json tiny_tables() { return Json::parse(test::read_file(tiny / "tokenizer.json")); }

/// From a folder that holds nothing else.
GemmaTokenizer load_text(const std::string& text) {
  const test::TempDir folder;
  test::write_file(folder / "tokenizer.json", text);
  return GemmaTokenizer::load(folder.path());
}

/// The golden texts for which `tokenizer` gives other ids.
std::vector<std::string> misread_by(const GemmaTokenizer& tokenizer) {
  std::vector<std::string> texts;
  for (const Json& example : test::read_json_lines(test::source_path("tests/fixtures/ltx2/golden/tokenizer.jsonl"))) {
    const std::string text = example.at("text");
    if (tokenizer.encode(text) != example.at("ids").get<Ids>()) texts.push_back(text);
  }
  return texts;
}

const std::vector<std::string> none;

TEST_CASE("Gemma's tokenizer gives the reference's ids, to several threads at once") {
  const GemmaTokenizer tokenizer = GemmaTokenizer::load(tiny);
  auto other = std::async(std::launch::async, misread_by, std::cref(tokenizer));
  CHECK(misread_by(tokenizer) == none);
  CHECK(other.get() == none);
  CHECK(tokenizer.size() == 641);
}

TEST_CASE("Gemma's tokenizer needs only tokenizer.json, whose merges may be older strings") {
  Json tables = tiny_tables();
  CHECK(misread_by(load_text(tables.dump())) == none);
  for (Json& merge : tables["model"]["merges"]) merge = merge[0].get<std::string>() + " " + merge[1].get<std::string>();
  CHECK(misread_by(load_text("\xEF\xBB\xBF" + tables.dump(2))) == none);
}

TEST_CASE("the model built from Gemma's tokenizer.json merges as its tokenizer.model does") {
  sentencepiece::SentencePieceProcessor original;
  REQUIRE(original.Load((tiny / "tokenizer.model").string()).ok());
  const GemmaTokenizer tokenizer = GemmaTokenizer::load(tiny);
  constexpr int first_merged = 282;
  std::mt19937 random{1};
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<int> pieces(12);
    for (int& id : pieces) id = first_merged + static_cast<int>(random() % (original.GetPieceSize() - first_merged));
    const std::string text = "a" + original.DecodeIds(pieces) + "é😀";
    Ids wanted = original.EncodeAsIds(text);
    wanted.insert(wanted.begin(), original.bos_id());
    INFO(text);
    REQUIRE(tokenizer.encode(text) == wanted);
  }
}

TEST_CASE("Gemma's tokenizer joins no pair that its merges leave out") {
  Json tables = tiny_tables();
  tables["model"]["merges"] = Json::array();
  const Json& ids = tables["model"]["vocab"];
  CHECK(load_text(tables.dump()).encode("he") == Ids{2, ids["h"], ids["e"]});
}

TEST_CASE("Gemma's tokenizer takes a long text whole, in time near its length") {
  Json tables = tiny_tables();
  for (int i = 0; i < 6000; ++i) {
    tables["added_tokens"].push_back({{"id", 1000 + i}, {"content", "<unused" + std::to_string(10 + i) + ">"}});
  }
  const GemmaTokenizer tokenizer = load_text(tables.dump());
  const std::string unit = GENERATE("the ", "<unu", "    ", "\n\n\n\n", "😀");
  const auto seconds_for = [&](int units) {
    std::string text = "a";
    for (int i = 0; i < units; ++i) text += unit;
    const std::clock_t start = std::clock();
    CHECK(std::ssize(tokenizer.encode(text + "a")) > units / 2);
    return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  };
  // For 16 times the text, a quadratic method would take 256 times as long.
  CHECK(seconds_for(16384) < 64 * seconds_for(1024) + 0.05);
}

TEST_CASE("Gemma's tokenizer blames the request for text that is not UTF-8") {
  const GemmaTokenizer tokenizer = GemmaTokenizer::load(tiny);
  const char* const text = GENERATE(
      "a\xFF"
      "b",
      "cut \xE9\x9B", "\xED\xA0\x80", "\xC0\x80");
  const Error error = test::error_of([&] { tokenizer.encode(text); });
  CHECK(error.blame == Blame::request);
  CHECK(error.param == "prompt");
}

TEST_CASE("a tokenizer that is not Gemma's is refused by file and key") {
  const auto [key, value, complaint] = GENERATE(table<std::string, std::string, std::string>({
      {"/model/type", R"("Unigram")", "'model/type'"},
      {"/model/byte_fallback", "false", "'model/byte_fallback'"},
      {"/model/vocab/he", "3", "no gaps or repeats"},
      {"/model/unk_token", R"("<absent>")", "'model/vocab'"},
      {"/model/merges", "7", "'model/merges'"},
      {"/normalizer", R"({"type": "NFC"})", "'normalizer/"},
      {"/pre_tokenizer", R"({"type": "ByteLevel"})", "'pre_tokenizer/"},
      {"/added_tokens/4/lstrip", "true", "'lstrip'"},
      {"/added_tokens/17/normalized", "true", "'normalized'"},
      {"/added_tokens/4/id", "-1", "needs a text and an id"},
  }));
  Json tables = tiny_tables();
  tables[Json::json_pointer{key}] = Json::parse(value);
  const Error error = test::error_of([&] { load_text(tables.dump()); });
  CHECK(error.code == errc::bad_checkpoint);
  CHECK_THAT(error.message, ContainsSubstring("tokenizer.json: ") && ContainsSubstring(complaint));
}

TEST_CASE("Gemma's tokenizer.json, missing or cut short, is the checkpoint's fault") {
  const test::TempDir empty;
  for (const Error& error : {test::error_of([&] { GemmaTokenizer::load(empty.path()); }),
                             test::error_of([] { load_text(tiny_tables().dump().substr(0, 999)); })}) {
    CHECK(error.blame == Blame::group);
    CHECK(error.code == errc::bad_checkpoint);
    CHECK_THAT(error.message, ContainsSubstring("put Gemma 3's own tokenizer.json there"));
  }
}

}  // namespace
}  // namespace backlot::gemma_test
