#include "api/request/unread.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "api/request/media_signs.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"
#include "scheduler/base/error.hpp"

namespace backlot::request {
namespace {

/// Something that other servers do, and that would change the video.
struct Feature {
  std::string_view fields;
  std::string_view neutral;  ///< The values that ask for nothing.
  std::string_view reason;
  ErrorCode code = errc::unsupported_parameter;
};

constexpr std::string_view loras_by_name =
    R"(a LoRA is chosen only by the top-level field loras, as [{"name": ..., "scale": ...}])";

constexpr auto missing_features = std::to_array<Feature>({
    {"references reference_url reference_urls reference_image reference_images reference_image_urls "
     "reference_image_files reference_video reference_videos reference_audio reference_audios subject_reference "
     "characters",
     "false", "references are read only from the top-level field references, and the others that the manual lists",
     errc::unsupported_task},
    {"conditioning_assets", "false",
     "conditioning_assets is read only at the top level of a request or an init message"},
    {"video remix_video_id", "false", "a video goes in references, and POST /v1/videos/extensions continues one"},
    {"source_audio", "false", "the clip's own sound cannot be supplied, but one in references guides it"},
    {"audio_mode", "native", "the sound cannot be supplied, but a sequence can have a soundtrack"},
    {"audio sound generate_audio with_audio enable_audio", "true", "every video has the model's own sound"},
    {"sound_duration", "", "the sound lasts as long as the picture"},
    {"watermark aigc_watermark add_watermark", "false", "watermarks are not supported"},
    {"lora loras lora_path lora_paths lora_name lora_url lora_weights adapter adapters adapter_path adapter_name",
     "false", loras_by_name},
    {"lora_scale lora_strength lora_alpha adapter_scale adapter_strength adapter_alpha", "", loras_by_name},
    {"enhance_prompt", "false",
     "a prompt is enhanced only by the top-level field enhance_prompt, or in a session by enhancement_enabled"},
    {"sampler sampler_name scheduler solver sample_solver", "euler default",
     "a sampler is chosen only by the top-level field sampler, and only where the model has a choice"},
    {"sigmas timesteps", "", "only num_inference_steps and flow_shift shape the schedule"},
    {"strength denoise denoising_strength image_strength", "1", "every clip is denoised in full"},
    {"imgvid_cond_noise_aug_for_inference", "0.999", "the noise on a given picture cannot be changed"},
    {"audio_cond_noise_aug_for_inference", "1", "no noise can be added to a given sound"},
    {"start_time_seconds", "0", "only a reference can start part of the way in"},
    {"control control_reference control_video camera_control camera_fixed", "false", "control input is not supported"},
    {"mask mask_reference video_noise_mask audio_noise_mask", "false", "masking is not supported"},
    {"upscale latent_upscale enable_upscaling", "false",
     "the model does not upscale, but formats can ask for a scaled copy"},
    {"frame_interpolation enable_frame_interpolation", "false", "frame interpolation is not supported"},
    {"long_video long_video_mode", "false full", "a long video is made of shots, by POST /v1/sequences"},
    {"loop", "false", "a clip loops only if last_frame is its first frame"},
    {"n num_outputs_per_prompt num_videos_per_prompt num_videos number_of_videos sample_count", "1",
     "takes are asked for only by the top-level field n of POST /v1/videos"},
    {"pause_after_step", "false", "only the top-level field pause_after_step of POST /v1/videos pauses a job"},
    {"formats", "false mp4", "formats are asked for only by the top-level field formats"},
    {"shots soundtrack", "false", "shots and a soundtrack belong at the top level of POST /v1/sequences"},
    {"callback_url", "false", "MiniMax's own form of callback is not supported, but webhook_url is"},
});

/// The video is no worse without these, and clients send some of them unasked. A family that has one as a parameter
/// takes it before this list is consulted.
constexpr auto harmless_features = std::to_array<Feature>({
    {"guidance guidance_scale guidance_scale_2 audio_guidance_scale true_cfg_scale cfg cfg_scale", "0 1",
     "the model runs without guidance"},
    {"modality_scale audio_modality_scale guidance_rescale audio_guidance_rescale", "0 1",
     "the model runs without guidance"},
    {"stg_scale audio_stg_scale stg_block", "0", "the model runs without guidance"},
    {"negative_prompt negative_prompt_2 audio_negative_prompt", "",
     "the model takes no negative prompt, so say in the prompt what should be there"},
    {"boundary_ratio", "", "the model has one transformer"},
    {"quality enable_teacache teacache_params enable_cache_dit cache_dit_params enable_spectrum spectrum_params",
     "false lossless exact", "steps are skipped only with step_skipping: true"},
    {"attention_backend_override skip_softmax_params step_precision ulysses_comm_quantization vae_decoder",
     "false full", "kernels, precisions and the decoder are the server's choice, which provenance reports"},
    {"output_quality output_compression x264_preset video_codec_options", "default",
     "every MP4 is encoded alike, but formats can ask for ProRes or H.265 as well"},
    // vLLM-Omni's default is false, and it too gives these models' videos their sound.
    {"generate_sound", "true", "every video has the model's own sound"},
    {"prompt_optimizer prompt_extend enable_prompt_expansion", "false",
     "a prompt is rewritten only with enhance_prompt: true"},
    // These describe the caller or its machine, not the video.
    {"user annotations generator_device", "*", ""},
});

constexpr std::string_view clip_settings =
    "size width height aspect_ratio ratio resolution short_edge seconds duration duration_seconds duration_sec "
    "num_frames num_inference_steps seed task generation_mode fit";
constexpr std::string_view rate_names = "fps frame_rate frames_per_second";
constexpr std::string_view groups_of_settings = "params parameters options config settings args kwargs input extra";

/// What other stacks call a setting that is read here under another name.
constexpr auto other_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"model model_id model_name", "model"},
    {"steps num_steps n_steps inference_steps infer_steps sample_steps sampling_steps", "num_inference_steps"},
    {"length video_length frames frame_num frame_count n_frames", "num_frames or seconds"},
    {"shift sample_shift", "flow_shift"},
    {"orientation image_size video_size", "size or aspect_ratio"},
    {"noise_seed base_seed random_seed seeds", "seed"},
    {"duration_sec n_seconds", "seconds"},
});

/// JSON text within JSON text is parsed again each time, so there is a limit.
constexpr int max_unwrappings = 2;

bool is_neutral(const Field& field, std::string_view neutral) {
  if (neutral == "*" || is_absent(field.value)) return true;
  if (field.value.is_array()) {
    return std::ranges::all_of(field.value, [&](const Json& each) { return is_neutral({"", each}, neutral); });
  }
  if (const auto text = field.file_text()) return is_neutral({"", *text}, neutral);
  if (field.value.is_object() || field.value.is_binary()) return false;
  std::string said = field.value.is_string() ? field.word() : to_text(field.value);
  if (const auto number = parse_number(said)) said = fmt::format("{}", *number);
  if (said.empty() || is_among(said, neutral)) return true;
  if (said == "none") return is_among("false", neutral);
  const std::optional<bool> flag = field.as_boolean();
  return flag && is_among(*flag ? "true" : "false", neutral);
}

template <std::size_t Count>
const Feature* feature_named(const std::array<Feature, Count>& features, std::string_view name) {
  const std::string plain = snake_case(name);
  const auto found = std::ranges::find_if(features, [&](const Feature& each) { return is_among(plain, each.fields); });
  return found == features.end() ? nullptr : &*found;
}

bool is_request_parameter(std::string_view name) {
  return std::ranges::any_of(model_families(), [&](const ModelFamily* family) {
    const Parameter* const row = family->parameter(name);
    return row && row->by_request;
  });
}

/// Another family's parameter counts too, unless clients send it unasked.
bool is_clip_setting(std::string_view name, const ModelFamily& family) {
  if (is_among(name, clip_settings)) return true;
  return is_request_parameter(name) && (family.parameter(name) || !feature_named(harmless_features, name));
}

/// A family that has the feature reads it only under its own names.
std::string why_ignored(const Feature& harmless, const ModelFamily& family) {
  const auto own = std::ranges::find_if(family.parameters,
                                        [&](const Parameter& row) { return is_among(row.name, harmless.fields); });
  return own == family.parameters.end() ? std::string{harmless.reason} : "this model reads " + own->name + " instead";
}

/// Looks through one field of a request.
class Search {
public:
  Search(std::string_view param, ClipTerms terms) : param_{param}, terms_{terms} {}

  void visit(const std::string& path, std::string_view key, const Json& value, bool among_settings) {
    if (is_absent(value)) return;
    if (const std::optional<Json> inner = unwrapped(value)) {
      ++unwrappings_;
      visit(path, key, *inner, among_settings);
      --unwrappings_;
      return;
    }
    if (asks_for_nothing(key, value)) return;
    check_name(path, key, among_settings);
    if (value.is_array()) {
      for (const Json& element : value) visit(path, "", element, among_settings);
    } else if (value.is_object()) {
      const bool holds_settings = among_settings || has_word(key, groups_of_settings);
      for (const auto& [name, member] : value.items()) visit(path + "." + excerpt(name), name, member, holds_settings);
    } else if (holds_media(path, value)) {
      refuse(errc::unsupported_parameter, param_,
             fmt::format("{} holds a picture, a sound or a video, which would not be used; give a first or last frame "
                         "as first_frame or last_frame and anything else in references, or send the request without it",
                         path));
    }
  }

private:
  std::optional<Json> unwrapped(const Json& value) const {
    if (!value.is_string() || unwrappings_ == max_unwrappings) return std::nullopt;
    try {
      Json inner = Field{"", value}.unwrapped().value;
      return inner.is_string() ? std::nullopt : std::optional<Json>{std::in_place, std::move(inner)};
    } catch (const Failure&) {
      return std::nullopt;  // It is text that only begins with a bracket.
    }
  }

  bool asks_for_nothing(std::string_view key, const Json& value) const {
    if (const Feature* feature = feature_named(missing_features, key)) return is_neutral({"", value}, feature->neutral);
    return is_among(snake_case(key), rate_names) && is_neutral({"", value}, std::to_string(terms_.fps));
  }

  void check_name(const std::string& path, std::string_view key, bool among_settings) const {
    if (const Feature* feature = feature_named(missing_features, key)) {
      refuse(feature->code, param_, fmt::format("{}; send the request without {}", feature->reason, path));
    }
    if (is_among(snake_case(key), rate_names)) {
      refuse(errc::unsupported_parameter, param_,
             fmt::format("{}; send the request without {}",
                         terms_.family.other_rates.empty()
                             ? fmt::format("the model makes only {} frames a second", terms_.fps)
                             : "a rate is chosen only by the top-level field fps",
                         path));
    }
    if (const std::string plain = snake_case(key); among_settings && is_clip_setting(plain, terms_.family)) {
      refuse(errc::unsupported_parameter, param_,
             fmt::format("{} would not be followed; {} belongs at the top level of a request, or of a session's init "
                         "message",
                         path, plain));
    }
  }

  std::string_view param_;
  ClipTerms terms_;
  int unwrappings_ = 0;
};

/// The field is left over, so if it names a setting, then by a spelling or in a place that is not read.
void refuse_misnamed_setting(const Field& field, const ModelFamily& family) {
  const std::string plain = snake_case(std::string_view{field.name}.substr(field.name.rfind('.') + 1));
  std::string_view right = is_clip_setting(plain, family) ? std::string_view{plain} : "";
  for (const auto& [names, ours] : other_names) {
    if (is_among(plain, names)) right = ours;
  }
  if (right.empty() || is_absent(field.value)) return;
  refuse(errc::unsupported_parameter, field.name,
         fmt::format("{} would not be followed; give it as {}, at the top level", excerpt(field.name), right));
}

void search_field(const Field& field, ClipTerms terms, bool holds_settings = false) {
  const std::string_view key = std::string_view{field.name}.substr(field.name.rfind('.') + 1);
  Search{field.name, terms}.visit(excerpt(field.name), key, field.value, holds_settings);
}

}  // namespace

void refuse_unread(const Field& field, ClipTerms terms) { search_field(field, terms, true); }

void take_unread(Fields& fields, ClipTerms terms) {
  for (const Field& field : fields.overridden()) {
    if (!is_among(field.name, "prompt metadata webhook_url")) search_field(field, terms);
  }
  for (const std::string& name : fields.names()) {
    const Feature* harmless = feature_named(harmless_features, name);
    Field field{name, fields.peek(name)};
    if (harmless) field = std::move(field).as_text();
    if (!harmless || harmless->neutral != "*" || !field.value.is_string()) search_field(field, terms);
    if (!harmless && is_request_parameter(name) && !is_absent(field.value)) {
      refuse(errc::unsupported_parameter, name,
             fmt::format("{} is a parameter of another model; send the request without it", name));
    }
    if (!harmless) refuse_misnamed_setting(field, terms.family);
    if (harmless && !is_neutral(field, harmless->neutral)) {
      fields.warn("field_ignored", name,
                  fmt::format("{} was ignored: {}", excerpt(name), why_ignored(*harmless, terms.family)));
    }
    if (harmless || feature_named(missing_features, name) || is_among(snake_case(name), rate_names))
      fields.take_all(name);
  }
}

}  // namespace backlot::request
