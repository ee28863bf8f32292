#include "workers/engine/guards.hpp"
#include "workers/engine/loras.hpp"
#include "workers/engine/quiet_listener.hpp"
#include "workers/models/ltx2/clip.hpp"
#include "workers/models/ltx2/ltx2.hpp"
#include "workers/text/gemma_tokenizer.hpp"

namespace backlot::ltx2 {
namespace {

using tensor::refuse_unless;

class Backend final : public GenerationBackend {
public:
  Backend(const EngineOptions& options, const Placement& placement)
      : plan_{Plan::of(options)},
        tokenizer_{GemmaTokenizer::load(plan_.checkpoint.tokenizer)},
        gpu_{tensor::gpu_for(plan_.machine, placement, options.share_gpu)},
        kernels_{plan_.trials(gpu_, placement.group_size()).choose({placement.rank, placement.peers})},
        device_{tensor::open_device(gpu_, options.cpu_threads)},
        memory_return_{device_} {
    prepare(options, {{placement.rank, placement.peers}, device_, options.share_gpu});
  }

  Capabilities capabilities() const override { return capabilities_; }
  std::string device() const override { return device_.str(); }
  std::map<std::string, std::string> measured() const override {
    auto facts = kernels_;
    facts.insert(model_->group.measured().begin(), model_->group.measured().end());
    return facts;
  }

  RenderOutcome render(const ClipSpec& request, InputBytes inputs, std::span<const std::byte> resume,
                       RenderListener& listener) override {
    ClipSpec spec = request;
    spec.parameters = spec.parameters.over(plan_.defaults);
    admit(spec);
    check_inputs(family(), spec, inputs);
    Ingredients ingredients{tokens_of(spec.prompt, "prompt"),
                            tokens_of(spec.parameters.text("negative_prompt"), "negative_prompt")};
    add_inputs(spec, inputs, plan_.config.dit, ingredients);
    return tensor::with_failures([&] {
      return Clip{*model_, dit_for(spec), spec, std::move(ingredients)}.render(listener, resume).run();
    });
  }

  void turn_to(const EngineOptions& options) override {
    tensor::loading([&] {
      plan_ = Plan::of(options);
      tokenizer_ = GemmaTokenizer::load(plan_.checkpoint.tokenizer);
      tensor::Group group = std::move(model_->group);
      loras_ = {};
      model_.reset();
      kernels_ = plan_.trials(tensor::make_room_on(device_), group.size()).choose(group.mesh());
      prepare(options, std::move(group));
    });
  }

private:
  void prepare(const EngineOptions& options, tensor::Group group) {
    model_ = Model::load(plan_, std::move(group));
    model_->check_kernels();
    model_->fit_previewer(plan_);
    warm_up();
    lora_folder_ = options.lora_folder;
    free_bytes_ = tensor::free_bytes(model_->group);
    capabilities_ = {.fingerprint = model_->fingerprint,
                     .max_rows = static_cast<int>(model_->working_memory().rows_that_fit(free_bytes_)),
                     .few_step_weights = plan_.config.distilled,
                     .parameters = plan_.defaults,
                     .synthetic = plan_.has_random_weights(),
                     .defaults = plan_.machine.defaults,
                     .weights = plan_.synthetic ? "synthetic" : plan_.checkpoint.name,
                     .precision = name_of(plan_.precisions.model)};
    if (const auto& adapter = plan_.adapter)
      capabilities_.adapters.push_back({adapter->name, adapter->sha256.get(), adapter->strength});
  }

  /// Throws the request's Failure unless this group can render the clip.
  void admit(const ClipSpec& spec) const {
    const ModelConfig& config = plan_.config;
    tensor::require_even_sides(spec.size);
    // In floating point, since nothing has bounded the size yet.
    double rows = (spec.frames / 8.0) * (spec.size.width / 32.0) * (spec.size.height / 32.0);
    if (rows <= WorkingMemory::row_ceiling) {
      family().check(spec, config.distilled);
      rows = family().work(spec).rows;
    }
    refuse_unless(
        rows <= capabilities_.max_rows, errc::too_large, "size",
        fmt::format("this clip takes {:.0f} rows, and this group fits {}; ask for a smaller picture or a shorter clip",
                    rows, capabilities_.max_rows));

    check_limits(spec.parameters, plan_.machine.defaults.value().limits);
    const auto [width, height] = spec.canvas();
    refuse_unless(
        !config.video.decoder_mirrors || std::min(width, height) >= 2 * cell_pixels, errc::invalid_value, "size",
        fmt::format("this model's decoder needs sides of at least {}; ask for a larger picture", 2 * cell_pixels));
  }

  Tokens tokens_of(const std::string& text, const char* field) const {
    Tokens tokens = tokenizer_.encode(text);
    refuse_unless(std::ssize(tokens) <= text_rows, errc::prompt_too_long, field,
                  fmt::format("{} has {} tokens, and this model reads at most {}; shorten it", field, tokens.size() - 1,
                              text_rows - 1));
    refuse_unless(std::ranges::max(tokens) < plan_.config.text.vocabulary, errc::invalid_value, field,
                  fmt::format("{} has a token that this model's text encoder lacks", field));
    return tokens;
  }

  const Dit& dit_for(const ClipSpec& spec) {
    const auto read = [&](const Lora& lora, const std::filesystem::path& path) {
      std::vector<std::string> unheard;
      return read_adapter(path, lora.scale, std::nullopt, plan_.config.dit, unheard);
    };
    const auto build = [&](std::vector<tensor::Adapter> adapters) {
      const auto base =
          tensor::Updates::from([plan = plan_, device = device_] { return Sources::of(plan, device).dit; });
      return Dit{model_->dit_layers.plus({std::move(adapters), spec.lora_digest(), base, device_}), plan_.config.dit,
                 plan_.precisions};
    };
    const std::int64_t room = free_bytes_ - model_->working_memory().for_rows(family().work(spec).rows);
    const Dit* const adapted = loras_.stack_for(spec, room, {lora_folder_, plan_.precisions.type(), read}, build);
    return adapted ? *adapted : model_->dit;
  }

  /// A small clip from a first frame, through every part. That proves the weights and the group, and loads the
  /// libraries; on a GPU it is just large enough for the fast kernels.
  void warm_up() {
    const Size size = device_.is_cuda() ? Size{512, 512} : Size{64, 64};
    ClipSpec spec{.size = size,
                  .frames = device_.is_cuda() ? 25 : 9,
                  .steps = plan_.config.distilled ? 1 : 2,
                  .format = media_format};
    spec.parameters.set("refine_steps", std::int64_t{plan_.config.upsampler ? 1 : 0});
    spec.add_keyframe(InputRole::first_frame);
    const std::vector<std::uint8_t> grey(rgb_bytes(size), 128);
    Ingredients ingredients{tokenizer_.encode("A grey wall.")};
    add_inputs(spec, grey, plan_.config.dit, ingredients);
    tensor::QuietWatcher listener;
    Clip{*model_, model_->dit, spec, std::move(ingredients)}.render(listener).run();
    if (device_.is_cuda()) tensor::trim_gpu_memory(device_);
  }

  Plan plan_;
  GemmaTokenizer tokenizer_;
  std::optional<int> gpu_;
  tensor::KernelFacts kernels_;
  at::Device device_;
  tensor::MemoryReturn memory_return_;
  std::unique_ptr<Model> model_;
  tensor::LoraStacks<Dit> loras_;
  std::filesystem::path lora_folder_;
  std::int64_t free_bytes_ = 0;
  Capabilities capabilities_;
};

}  // namespace

std::unique_ptr<GenerationBackend> load(const EngineOptions& options, const Placement& placement) {
  return tensor::loading([&] { return std::make_unique<Backend>(options, placement); });
}

}  // namespace backlot::ltx2
