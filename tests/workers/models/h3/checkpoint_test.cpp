#include "workers/models/h3/checkpoint.hpp"

#include <dlfcn.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "scheduler/base/json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/ranks/ranks.hpp"
#include "tests/support/ranks/scoped_variable.hpp"
#include "tests/workers/models/h3/adapters.hpp"
#include "tests/workers/models/h3/edited_model.hpp"
#include "tests/workers/models/h3/tiny.hpp"
#include "workers/models/h3/config.hpp"
#include "workers/models/h3/h3.hpp"
#include "workers/tensor/gpus.hpp"

namespace backlot::test {
namespace {

namespace fs = std::filesystem;
using h3::Checkpoint;
using h3::Layout;

std::string config_of(const fs::path& folder) { return to_text(read_config(Checkpoint::find(folder, ""))); }

Error load_error(const EditedModel& model) {
  const Error error = error_of([&] { h3::load(on_cpu(model.root()), {}); });
  CHECK(error.blame == Blame::group);
  return error;
}

}  // namespace

TEST_CASE("the original layout is found from its folder or from the parent") {
  for (const fs::path& folder : {tiny_original(), tiny_original() / "FL2VA"}) {
    const Checkpoint checkpoint = Checkpoint::find(folder, "");
    CHECK(checkpoint.layout == Layout::original);
    CHECK(checkpoint.root == fs::canonical(tiny_original() / "FL2VA"));
  }
  CHECK(config_of(tiny_original()) == config_of(tiny_model()));
}

TEST_CASE("of two layouts in one folder, one with weights is read") {
  const EditedModel model;
  fs::create_directory_symlink(tiny_original() / "FL2VA", model.root() / "FL2VA");
  CHECK(Checkpoint::find(model.root(), "").layout == Layout::diffusers);

  fs::remove_all(model.root() / "transformer");
  CHECK(Checkpoint::find(model.root(), "").layout == Layout::original);
}

TEST_CASE("a hub id loads from the Hugging Face cache") {
  const TempDir cache;
  const fs::path snapshot = cache / "models--Test--H3/snapshots/abc";
  fs::create_directories(snapshot);
  for (const auto& entry : fs::directory_iterator{tiny_model()})
    fs::create_symlink(entry, snapshot / entry.path().filename());
  const ScopedVariable variable{"HF_HUB_CACHE", cache.path()};
  EngineOptions options = on_cpu("Test/H3");
  options.revision = "abc";

  CHECK(fingerprint_of(options) == fingerprint_of(on_cpu()));
}

TEST_CASE("the reference-conditioned weights are never opened") {
  const EditedModel model;
  const int watcher = inotify_init1(IN_NONBLOCK);
  fs::copy(model.root() / "transformer_ref", model.root() / "Ref2VA");
  for (const char* name : {"Ref2VA", "transformer_ref"}) {
    write_file(model.root() / name / "model_index.json", R"({"_minimax_h3": {"partition": "ref2va"}})");
    REQUIRE(inotify_add_watch(watcher, (model.root() / name).c_str(), IN_OPEN) >= 0);
  }

  h3::load(on_cpu(model.root()), {});
  const Error refusal = error_of([&] { h3::machine_info(on_cpu(model.root() / "Ref2VA")); });

  std::array<char, 4096> events{};
  CHECK(read(watcher, events.data(), events.size()) < 0);
  CHECK_THAT(refusal.message, ContainsSubstring("--profile h3-ref"));
  close(watcher);
}

TEST_CASE("a damaged checkpoint is refused with its file and its tensor") {
  const EditedModel model;
  const std::string audio = "audio_vae/diffusion_pytorch_model.safetensors";

  SECTION("missing") {
    model.replace(audio, "dec_in_proj.bias", "dec_in_proj.xxxx");
    CHECK_THAT(load_error(model).message,
               ContainsSubstring(audio) && ContainsSubstring("'dec_in_proj.bias' is missing"));
  }
  SECTION("truncated") {
    fs::resize_file(model.root() / audio, fs::file_size(model.root() / audio) - 1);
    CHECK_THAT(load_error(model).message, ContainsSubstring(audio) && ContainsSubstring("truncated: tensor '"));
  }
  SECTION("misshapen") {
    model.replace("transformer/config.json", "\"ffn_dim\": 96", "\"ffn_dim\": 80");
    CHECK_THAT(load_error(model).message, ContainsSubstring("transformer/diffusion_pytorch_model-0000") &&
                                              ContainsSubstring("ff.net.0.proj.weight' has shape [192, 64]") &&
                                              ContainsSubstring("[160, 64]"));
  }
  SECTION("of a type that does not fill its bytes") {
    model.replace(audio, R"("dec_in_proj.bias":{"dtype":"F32")", R"("dec_in_proj.bias":{"dtype":"F16")");
    CHECK_THAT(load_error(model).message,
               ContainsSubstring(audio) && ContainsSubstring("'dec_in_proj.bias' has 256 bytes"));
  }
  SECTION("quantised") {
    model.replace(audio, R"("dec_in_proj.bias":{"dtype":"F32")", R"("dec_in_proj.bias":{"dtype":"I32")");
    CHECK_THAT(load_error(model).message, ContainsSubstring("'dec_in_proj.bias' is I32"));
  }
  SECTION("and warming up finds weights that are not finite") {
    model.overwrite("transformer/diffusion_pytorch_model", "norm_out.norm.weight", 0, 1, 0x7fc0);
    CHECK(load_error(model).code.name() == "non_finite_output");
  }
  CHECK_THAT(read_file("/proc/self/maps"), !ContainsSubstring(model.root()));
}

TEST_CASE("a config that cannot be used is refused with its file and its key") {
  using Edit = std::array<const char*, 4>;
  const Edit edit =
      GENERATE(Edit{"transformer/config.json", "\"hidden_size\"", "\"width\"", "'hidden_size' is missing"},
               Edit{"transformer/config.json", "\"num_layers\": 2", "\"num_layers\": 0", "must be positive"},
               Edit{"transformer/config.json", "\"text_dim\": 32", "\"text_dim\": 48", "'text_dim' must be 32"},
               Edit{"text_encoder/config.json", "layers\": 52", "layers\": 50", "more than 50"},
               Edit{"text_encoder/config.json", "\"depth\": 5", "\"depth\": 3", "must name layers of the tower"},
               Edit{"processor/preprocessor_config.json", "65536", "4096", "must be 65536"},
               Edit{"vae/config.json", "groups\": 4", "groups\": 3", "must divide the encoder's widths"},
               Edit{"vae/config.json", "\"clip_length\": 17", "\"clip_length\": 9", "must be 17"},
               Edit{"scheduler/scheduler_config.json", "12.0", "[12.0]", "'shift' has the wrong type"},
               Edit{"audio_vae/config.json", "{", "", "not a JSON object"});
  const EditedModel model;
  model.replace(edit[0], edit[1], edit[2]);

  const Error error = error_of([&] { h3::machine_info(on_cpu(model.root())); });

  CHECK_THAT(error.message, ContainsSubstring(edit[0]) && ContainsSubstring(edit[3]));
}

TEST_CASE("a look at the machine gives the group sizes and the tokenizer") {
  const MachineInfo machine = h3::machine_info(on_cpu(tiny_original()));
  CHECK(machine.gpus.empty());
  CHECK(machine.group_sizes == std::vector{1, 2, 4});
  CHECK(fs::exists(fs::path{machine.tokenizer_folder} / "vocab.json"));
  CHECK(h3::ModelConfig{}.group_sizes() == std::vector{1, 2, 4, 8});
}

TEST_CASE("options that cannot work are refused before anything is loaded") {
  const auto complaint = [](const EngineOptions& options) {
    return error_of([&] { h3::machine_info(options); }).message;
  };
  CHECK_THAT(complaint(on_cpu(source_path("docs"))), ContainsSubstring("is not a MiniMax-H3 checkpoint"));
  CHECK_THAT(complaint(on_cpu(tiny_model(), "int4")), ContainsSubstring("float32, bf16, fp8 or int8"));
  CHECK_THAT(complaint({.model = tiny_model(), .device = "tpu"}), ContainsSubstring("cpu or cuda"));
  CHECK_THAT(complaint({.model = tiny_model(), .device = "cpu", .synthetic_weights = true}),
             ContainsSubstring("needs a GPU"));
  CHECK_THAT(complaint({.model = tiny_model(), .parameters = {{{"sparse_kernel", "fast"}}}}),
             ContainsSubstring("portable, hopper or nvidia"));
  CHECK_THAT(complaint({.model = tiny_model(), .device = "cpu", .parameters = {{{"kernels", "hopper"}}}}),
             ContainsSubstring("use --kernels auto"));
  CHECK_THAT(complaint({.model = tiny_model(), .device = "cpu", .parameters = {{{"sparse_kernel", "nvidia"}}}}),
             ContainsSubstring("build-nvidia-kernels"));
  CHECK_THAT(complaint({.model = tiny_model(), .device = "cpu", .parameters = {{{"sparse_kernel", "hopper"}}}}),
             ContainsSubstring("needs an H100 or H200"));
  if (tensor::visible_gpus().gpus.empty()) CHECK_THAT(complaint(on_gpu()), ContainsSubstring("--device cpu"));

  const Sockets sockets{GENERATE(3, 8)};
  CHECK_THAT(error_of([&] { h3::load(on_cpu(), sockets.placement(0)); }).message,
             ContainsSubstring("work are 1, 2, 4"));
}

TEST_CASE("the fingerprint follows weights, configs and precision, but not the folder") {
  const EditedModel model;
  const std::string usual = fingerprint_of(on_cpu());
  CHECK(fingerprint_of(on_cpu(model.root())) == usual);
  CHECK(fingerprint_of(on_cpu(model.root(), "bf16")) != usual);
  CHECK(fingerprint_of(on_cpu(model.root(), "fp8")) != fingerprint_of(on_cpu(model.root(), "bf16")));

  model.replace("transformer/config.json", "10000.0", "20000.0");
  const std::string reconfigured = fingerprint_of(on_cpu(model.root()));
  CHECK(reconfigured != usual);

  model.overwrite("transformer/diffusion_pytorch_model", "transformer_blocks.1.attn.to_v.weight", 0, 512 * 64, 0);
  const std::string retrained = fingerprint_of(on_cpu(model.root()));
  CHECK(retrained != reconfigured);

  model.overwrite("text_encoder/model", "model.visual.merger.norm.bias", 0, 1, 0);
  CHECK(fingerprint_of(on_cpu(model.root())) != retrained);
}

TEST_CASE("a look at the machine lists the GPU", "[gpu]") {
  if (!have_gpu()) return;
  const MachineInfo machine = h3::machine_info({.model = tiny_model(), .synthetic_weights = true});
  REQUIRE_FALSE(machine.gpus.empty());
  CHECK(machine.gpus.front().memory_bytes > std::int64_t{1} << 30);
  CHECK_THAT(machine.gpus.front().name, ContainsSubstring("NVIDIA"));
  CHECK_THAT(error_of([] { h3::load({.model = tiny_model()}, {.gpu = 99}); }).message, ContainsSubstring("GPU 99"));
}

TEST_CASE("a look at the machine honours CUDA_VISIBLE_DEVICES, and creates no CUDA context", "[gpu]") {
  if (!have_gpu()) return;
  CHECK(on_rank_processes(1, "a look at the machine in a new process") == 0);
  const ScopedVariable none{"CUDA_VISIBLE_DEVICES", ""};
  CHECK(on_rank_processes(1, "a look at the machine that may see no GPU") == 0);
}

TEST_CASE("a look at the machine in a new process", "[.]") {
  REQUIRE_FALSE(h3::machine_info(on_gpu()).gpus.empty());
  void* const query = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDevicePrimaryCtxGetState");
  unsigned flags = 0;
  int active = 1;
  REQUIRE(reinterpret_cast<int (*)(int, unsigned*, int*)>(query)(0, &flags, &active) == 0);
  CHECK(active == 0);
}

TEST_CASE("a look at the machine that may see no GPU", "[.]") {
  CHECK(h3::machine_info({.model = tiny_model()}).gpus.empty());
  CHECK_THAT(error_of([] { h3::machine_info(on_gpu()); }).message, ContainsSubstring("CUDA_VISIBLE_DEVICES"));
}

}  // namespace backlot::test
