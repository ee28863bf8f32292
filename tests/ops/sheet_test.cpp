#include "ops/backlot/batch/sheet.hpp"

#include "ops/backlot/batch/csv.hpp"
#include "scheduler/base/crypto.hpp"
#include "scheduler/base/csv_line.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace backlot::client {
namespace {

struct SheetFolder {
  Sheet read(std::string_view text, std::string_view name = "shots.csv") const {
    test::write_file(folder / name, text);
    return read_sheet(folder / name);
  }

  Json requests(std::string_view text) const {
    Json all;
    for (const SheetRow& row : read(text).rows) all.push_back(row.request);
    return all;
  }

  std::string mistake(std::string_view text) const {
    return test::error_of([&] { read(text); }).message;
  }

  test::TempDir folder;
};

TEST_CASE_METHOD(SheetFolder, "a sheet asks for the same however it was saved") {
  const std::string text = GENERATE(
      as<std::string>{}, "prompt,seconds,seed,step_skipping\n\"a ball, \"\"red\"\"\nand café\",4.5,7,true\nrain,5,,\n",
      "\uFEFFprompt,seconds,seed,step_skipping\r\n\"a ball, \"\"red\"\"\r\nand café\",4.5,7,TRUE\r\nrain,5,,",
      "Prompt; Seconds ;SEED;Step Skipping;;\r\"a ball, \"\"red\"\"\nand café\";4,50;7,0;Yes;;\r;;;;;\rrain;5,0\r",
      "prompt\tduration\tseed\tstepSkipping\n\"a ball, \"\"red\"\"\nand café\"\t4,5\t7\t1\n\n rain\u00A0\t5\t\t\n",
      "sep=|\nprompt|seconds|seed|step-skipping\n\"a ball, \"\"red\"\"\nand café\"|4.5|'7|true\nrain|5\n",
      "\"Spring; take 2\",,\nPrompt\n\n,#,prompt,seconds,seed,step_skipping,Notes,unused\n"
      ",1,\"a ball, \"\"red\"\"\nand café\",\"4,5\",7,true,ok\n,2,rain,5\n,3\n",
      R"({"prompt": "a ball, \"red\"\nand café", "seconds": 4.5, "seed": "7", "step_skipping": true})"
      "\r\n\r\n"
      R"({"Prompt": "rain", "seconds": 5.0, "seed": null, "references": []})");
  CHECK(to_text(requests(text)) ==
        R"([{"prompt":"a ball, \"red\"\nand café","seconds":4.5,"seed":7,"step_skipping":true},)"
        R"({"prompt":"rain","seconds":5}])");
}

TEST_CASE_METHOD(SheetFolder, "a single column keeps the commas, semicolons and quotes in its cells") {
  CHECK(requests("prompt\nrain, then sun; a 5\" ball\n\"snow, then hail\"\n") ==
        Json::parse(R"([{"prompt": "rain, then sun; a 5\" ball"}, {"prompt": "snow, then hail"}])"));
}

TEST_CASE_METHOD(SheetFolder, "lists, metadata and the largest seed arrive whole") {
  const Sheet sheet = read(
      "Name,prompt,LoRAs,formats,Reference 1,Reference 2,Metadata.Scene,seed,#Who\n"
      "intro,a,\"ink=0,5; film\",\"ProRes, wav\",asset://a|asset://b,https://example.com/c,4,18446744073709551615,Ann");
  CHECK(sheet.rows.at(0).request == Json::parse(R"({
    "prompt": "a", "loras": [{"name": "ink", "scale": 0.5}, {"name": "film"}], "formats": ["prores", "wav"],
    "references": ["asset://a", "asset://b", "https://example.com/c"], "metadata": {"Scene": "4"},
    "seed": 18446744073709551615})"));
  CHECK(sheet.rows.at(0).name == "intro");
  CHECK(sheet.rows.at(0).notes.at("#Who") == "Ann");
  CHECK_THAT(sheet.place_of_param(2, "loras[1].scale"), ContainsSubstring("row 2, column 'LoRAs'"));
}

TEST_CASE_METHOD(SheetFolder, "a local file is found beside the sheet, and named after its content") {
  std::filesystem::create_directory(folder / "stills");
  test::write_file(folder / "stills/a.png", "pixels");
  const Json request = requests("prompt,first frame,last frame\na,stills/a.png,stills\\a.png").at(0);
  CHECK(request["first_frame"] == "asset://sha256-" + sha256_hex("pixels"));
  CHECK(request["last_frame"] == request["first_frame"]);
}

TEST_CASE_METHOD(SheetFolder, "a mistake is named with its place, as a spreadsheet numbers it") {
  const auto [text, place, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"Title\r\n\r\nprompt,Seconds\r\n\"a\r\nb\",5\r\nc,five", "row 5, column 'Seconds'", "'five' must be a plain"},
      {"sep=;\nprompt;seed\na;1,2E+17", "row 2, column 'seed'", "lost digits"},
      {"prompt,seed\na,123456789012345000", "row 2, column 'seed'", "lost digits"},
      {"prompt,seed\na,1.000", "row 2, column 'seed'", "whole number"},
      {"prompt,secnods\na,\nb,5", "row 3, column 'secnods'", "'#secnods'"},
      {"prompt,seconds\na,4,5", "row 2, column C", "no heading"},
      {"prompt,seconds,duration\na,4,5", "row 2, column 'duration'", "second value"},
      {"seed,Prompt\n1,a\n2,", "row 3, column 'Prompt'", "empty"},
      {"prompt,seed\n#NAME?,1", "row 2, column 'prompt'", "formula's error"},
      {"seed,prompt\n1,\"Hello\" she says\n2,\"b\"\n", "row 2, column B", "quotes"},
      {"seed,prompt\n1,a\n2,\"b\n3,c\n", "row 3, column B", "quotes"},
      {"prompt,first_frame\na,missing.png", "row 2, column 'first_frame'", "missing.png"},
      {"prompt\ncaf\xE9", "shots.csv", "CSV UTF-8"},
      {std::string{"\xFF\xFEp\0r\0", 6}, "shots.csv", "CSV UTF-8"},
      {"text,seed\na,1", "shots.csv", "no column headed 'prompt'"},
      {"prompt,seed\n,\n", "shots.csv", "no requests"},
      {"prompt\na\n\nprompt,seed\nb,1", "row 1", "so has row 4"},
      {"Title\nPrompt,Who\na,Ann\nprompt,seed\nb,1", "row 2", "so has row 4"},
      {"prompt;seed\na;1\nprompt,seed,seconds\nb,1,5", "row 1", "so has row 3"},
      {"```csv\nprompt,seed\na,1\n```\nShall I add more?", "row 4", "Markdown"},
      {"prompt\na\n~~~~", "row 3", "Markdown"},
      {"prompt,seconds\na,4\nb,5\nTotal,9", "row 4", "row of totals"},
      {"prompt;seconds\na;4\nGrand Total:;4\nb;5", "row 3", "row of totals"},
      {"name,prompt,seconds\nintro,a,4\nSUM,1,4", "row 3", "row of totals"},
      {"{\"prompt\": \"a\"}\n\n{\"prompt\": \"b\",}", "line 3", "stops being JSON"},
      {R"({"prompt": "a", "seed": 1, "seed": 2})", "line 1", "'seed' twice"},
      {R"({"prompt": "a", "seed": 1.2e17})", "line 1, key 'seed'", "lost digits"},
      {R"({"prompt": "a", "colour": "red"})", "line 1, key 'colour'", "no field"},
      {"{\"prompt\": " + std::string(100'000, '['), "line 1", "too deeply"},
  }));
  CHECK_THAT(mistake(text), ContainsSubstring(place) && ContainsSubstring(cause));
}

TEST_CASE_METHOD(SheetFolder, "a request may speak of totals, and have tildes") {
  CHECK(requests("prompt,name\nTotal eclipse\n~~~ waves ~~~\nan abacus,sum\n1984,year").size() == 4);
}

TEST_CASE_METHOD(SheetFolder, "every bad row is named at once") {
  CHECK_THAT(mistake("prompt,seed\na,x\nb,1\nc,y"),
             ContainsSubstring("row 2") && !ContainsSubstring("row 3") && ContainsSubstring("row 4"));
}

TEST_CASE("no cell that is written becomes a formula, whichever delimiter a spreadsheet expects") {
  CHECK(csv_line({"=1+1", " +1", "-1", "@a", "a-b", "", "a;=1", "a\t\"=1", "a,=1"}) ==
        "'=1+1, '+1,'-1,'@a,a-b,,\"a;'=1\",\"a\t\"\"'=1\",\"a,=1\"\r\n");
}

}  // namespace
}  // namespace backlot::client
