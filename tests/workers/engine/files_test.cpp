#include "tests/support/files.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "workers/engine/hub.hpp"
#include "workers/engine/safetensors.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;
using namespace tensor;

std::string safetensors(std::string_view header, std::string_view data) {
  const std::uint64_t size = header.size();
  return std::string{reinterpret_cast<const char*>(&size), sizeof size}.append(header).append(data);
}

const std::string two_tensors = safetensors(R"({"__metadata__": {"format": "pt"},
    "a": {"dtype": "U8", "shape": [2, 2], "data_offsets": [0, 4]},
    "b": {"dtype": "BF16", "shape": [1], "data_offsets": [4, 6]}})",
                                            "wxyz12");

std::string_view text_of(const StoredTensor& stored) {
  return {reinterpret_cast<const char*>(stored.bytes.data()), stored.bytes.size()};
}

}  // namespace

TEST_CASE("a safetensors file is mapped, and a tensor keeps it so") {
  const TempDir folder;
  write_file(folder / "model.safetensors", two_tensors);

  const StoredTensor a = SafetensorsShards{folder / "model"}.at("a");

  CHECK(a.dtype == "U8");
  CHECK(a.shape == std::vector<std::int64_t>{2, 2});
  CHECK(text_of(a) == "wxyz");
  CHECK_THAT(read_file("/proc/self/maps"), ContainsSubstring(folder / "model.safetensors"));
}

TEST_CASE("a safetensors file that is cut short anywhere is refused by name") {
  const TempDir folder;
  const fs::path path = folder / "cut.safetensors";
  for (std::size_t length = 0; length < two_tensors.size(); ++length) {
    write_file(path, two_tensors.substr(0, length));
    const Error error = error_of([&] { return SafetensorsFile{path}; });
    CHECK_THAT(error.message, ContainsSubstring(path) && ContainsSubstring("truncated"));
    if (length + 2 >= two_tensors.size()) CHECK_THAT(error.message, ContainsSubstring("tensor 'b'"));
  }
}

TEST_CASE("a file that is no safetensors file is refused by name") {
  const TempDir folder;
  const fs::path path = folder / "odd.safetensors";
  write_file(path, GENERATE(std::string{"version https://git-lfs.github.com/spec/v1\n"}, safetensors("{", ""),
                            safetensors("[]", ""), safetensors(R"({"a": 1})", ""),
                            safetensors(R"({"a": {"dtype": "U8", "shape": "wide", "data_offsets": [0, 1]}})", "x"),
                            safetensors(R"({"a": {"dtype": "U8", "shape": [1], "data_offsets": [-1, 1]}})", "x")));

  const Error error = error_of([&] { return SafetensorsFile{path}; });

  CHECK(error.code.name() == "bad_checkpoint");
  CHECK_THAT(error.message, ContainsSubstring(path));
}

TEST_CASE("a shard is needed only when one of its tensors is") {
  const TempDir folder;
  write_file(folder / "one.safetensors", two_tensors);
  write_file(folder / "model.safetensors.index.json",
             R"({"weight_map": {"b": "one.safetensors", "c": "two.safetensors", "d": "one.safetensors"}})");
  SafetensorsShards shards{folder / "model"};
  const auto complaint = [&](const char* name) { return error_of([&] { shards.at(name); }).message; };

  CHECK(text_of(shards.at("b")) == "12");
  CHECK_THAT(complaint("c"), ContainsSubstring("two.safetensors") && ContainsSubstring("'c'"));
  CHECK_THAT(complaint("d"), ContainsSubstring("one.safetensors") && ContainsSubstring("'d'"));
  CHECK_THAT(complaint("e"), ContainsSubstring("index.json") && ContainsSubstring("'e'"));
}

TEST_CASE("a hub id is looked up in the Hugging Face cache") {
  const TempDir home;
  const fs::path repository = fs::canonical(home.path()) / "hub/models--Owner--Name";
  for (const char* folder : {"refs", "snapshots/aaa", "snapshots/bbb"}) fs::create_directories(repository / folder);
  write_file(repository / "refs/main", "aaa");
  write_file(repository / "refs/v2", "bbb");
  const ScopedVariable legacy{"HUGGINGFACE_HUB_CACHE", ""};
  const ScopedVariable hf_home{"HF_HOME", home.path()};

  SECTION("under HF_HOME") {
    const ScopedVariable cache{"HF_HUB_CACHE", ""};
    CHECK(find_model("Owner/Name", "") == repository / "snapshots/aaa");
    CHECK(find_model("Owner/Name", "v2") == repository / "snapshots/bbb");
    CHECK(find_model("Owner/Name", "bbb") == repository / "snapshots/bbb");
    CHECK_THAT(error_of([] { find_model("Owner/Name", "v3"); }).message,
               ContainsSubstring("ops/pull-model Owner/Name --revision v3"));
  }
  SECTION("in which ~ and variables are expanded") {
    const ScopedVariable user_home{"HOME", home.path()};
    const ScopedVariable part{"BACKLOT_PART", "hub"};
    const ScopedVariable cache{"HF_HUB_CACHE", GENERATE("~/hub", "$HOME/hub", "~/${BACKLOT_PART}")};
    CHECK(find_model("Owner/Name", "") == repository / "snapshots/aaa");
  }
  SECTION("unless HF_HUB_CACHE is set") {
    const ScopedVariable cache{"HF_HUB_CACHE", home / "elsewhere"};
    CHECK_THAT(error_of([] { find_model("Owner/Name", ""); }).message, ContainsSubstring("elsewhere"));
  }
  SECTION("and a path is not") {
    CHECK(find_model(repository, "") == repository);
    CHECK_THAT(error_of([] { find_model("./absent", ""); }).message, ContainsSubstring("neither a folder nor"));
  }
}

}  // namespace backlot::test
