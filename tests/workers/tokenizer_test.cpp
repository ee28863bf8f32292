#include "workers/text/tokenizer.hpp"

#include <future>
#include <regex>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "workers/text/unicode.hpp"

namespace backlot {
namespace {

using Ids = std::vector<std::int32_t>;

const std::filesystem::path tiny = test::source_path("ops/models/tiny/tokenizer");

struct Files {
  std::string vocab = test::read_file(tiny / "vocab.json");
  std::string merges = test::read_file(tiny / "merges.txt");
  std::string config = test::read_file(tiny / "tokenizer_config.json");

  Tokenizer tokenizer() const { return {vocab, merges, config}; }
};

void check_against(const Tokenizer& tokenizer, const std::string& golden) {
  const auto cases = test::read_json_lines(test::source_path("tests/fixtures/h3/golden/" + golden));
  REQUIRE(cases.size() > 60);
  for (const Json& example : cases) {
    INFO(example.at("text").dump());
    CHECK(tokenizer.encode(example.at("text").get<std::string>()) == example.at("ids").get<Ids>());
  }
}

std::string repeated(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST_CASE("the small tokenizer gives the reference's ids") {
  check_against(Tokenizer::load(tiny), "tokenizer_tiny.jsonl");
}

TEST_CASE("the released tokenizer gives the reference's ids", "[release]") {
  if (const auto folder = test::release_path("tokenizer")) check_against(Tokenizer::load(*folder), "tokenizer.jsonl");
}

TEST_CASE("merges.txt may have a header, a byte order mark, Windows line ends and blank lines") {
  Files files;
  const std::string start = GENERATE("", "#version: 0.2\n", "\xEF\xBB\xBF", "\xEF\xBB\xBF#version: 0.2\r\n");
  const std::string line_end = GENERATE("\r\n", " \n\n");
  files.merges = start + std::regex_replace(files.merges, std::regex{"\n"}, line_end);
  check_against(files.tokenizer(), "tokenizer_tiny.jsonl");
}

TEST_CASE("a broken tokenizer file is named") {
  const Files good;
  const auto [name, content, complaint] = GENERATE_REF(table<std::string, std::string, std::string>({
      {"vocab.json", good.vocab.substr(0, 100), "parse error"},
      {"vocab.json", "[]", "not a JSON object"},
      {"vocab.json", R"({"a": 0})", "no token for byte 0"},
      {"vocab.json", R"({"a": -1})", "'-1' is not a token id"},
      {"merges.txt", "h e\nh e r\n", "merge 2 is not two tokens"},
      {"merges.txt", "q q\n", "'qq'"},
      {"merges.txt", "h e\n", "has 1 merges"},
      {"tokenizer_config.json", "", "parse error"},
      {"tokenizer_config.json", R"({"added_tokens_decoder": {"x": {"content": "<a>"}}})", "'x' is not a token id"},
  }));
  const test::TempDir folder;
  std::filesystem::copy(tiny, folder.path());
  std::filesystem::remove(folder / name);
  const auto load = [&] { Tokenizer::load(folder.path()); };
  CHECK_THAT(test::error_of(load).message, ContainsSubstring((folder / name).string() + ": No such file"));

  test::write_file(folder / name, content);
  const Error error = test::error_of(load);
  CHECK(error.code.name() == "bad_checkpoint");
  CHECK_THAT(error.message, ContainsSubstring((folder / name).string()) && ContainsSubstring(complaint));
}

TEST_CASE("of two added tokens that start together, the longer wins") {
  Files files;
  files.config = R"({"added_tokens_decoder": {"900": {"content": "<a>"}}, "additional_special_tokens": ["<a><b>"]})";
  CHECK(files.tokenizer().encode("<a><a><b><a>") == Ids{900, 901, 900});
}

TEST_CASE("text that is not UTF-8 is the request's fault") {
  const Tokenizer tokenizer = Tokenizer::load(tiny);
  for (const char* text : {"caf\xE9", "\xC3", "\xED\xA0\x80", "\xC0\x80"}) {
    CHECK(test::error_of([&] { tokenizer.encode(text); }).blame == Blame::request);
  }
}

TEST_CASE("one enormous word is encoded like a short one") {
  const Tokenizer tokenizer = Tokenizer::load(tiny);
  REQUIRE(tokenizer.encode("in").size() == 1);
  CHECK(tokenizer.encode(repeated("in", 500'000)) == Ids(500'000, tokenizer.encode("in").front()));
  CHECK(split_words(repeated(" ", 500'000) + "a").size() == 2);
  CHECK(to_nfc("x" + repeated("\u0301\u0316", 200'000)) ==
        "x" + repeated("\u0316", 200'000) + repeated("\u0301", 200'000));
}

TEST_CASE("threads can share a tokenizer") {
  const Tokenizer tokenizer = Tokenizer::load(tiny);
  const auto encode = [&](int times) { return tokenizer.encode(repeated("A red fox runs <d>home</d>. ", times)); };
  std::vector<std::future<Ids>> results(8);
  for (int i = 0; i < 8; ++i) results[i] = std::async(std::launch::async, encode, 500 + i);
  for (int i = 0; i < 8; ++i) CHECK(results[i].get() == encode(500 + i));
}

}  // namespace
}  // namespace backlot
