#include "workers/models/h3/file_forms.hpp"

#include <algorithm>
#include <fstream>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/models/h3/transformer_file.hpp"

namespace backlot::h3 {
namespace {

namespace fs = std::filesystem;
using tensor::throw_bad_file;

constexpr std::string_view dit_telltale = "token_refiner.blocks.0.attn.qkv_proj.";
constexpr std::string_view marker_ending = ".comfy_quant";

bool any_name_has(const StoredTensors& tensors, std::string_view piece) {
  return std::ranges::any_of(tensors, [&](const auto& entry) { return entry.first.find(piece) != std::string::npos; });
}

[[noreturn]] void refuse_form(const fs::path& file, std::string_view form) {
  throw_bad_file(file, fmt::format("it is {}, which backlot does not read; {}", form, use_a_known_form));
}

void refuse_other_containers(const fs::path& path) {
  std::error_code unreadable;
  if (fs::is_directory(path, unreadable)) {
    throw_bad_file(path, "it is a folder; give --transformer one safetensors file, or pass a checkpoint as --model");
  }
  std::string magic(4, '\0');
  std::ifstream{path, std::ios::binary}.read(magic.data(), std::ssize(magic));
  if (magic == "GGUF") refuse_form(path, "GGUF");
  if (magic == "PK\3\4") refuse_form(path, "a PyTorch pickle or another zip archive");
}

/// For a file without the DiT's names. The first row that applies.
[[noreturn]] void refuse_other_model(const fs::path& path, const StoredTensors& tensors) {
  constexpr const char* own_part = "which comes from --model; give the file in ComfyUI's diffusion_models folder";
  const std::vector<std::pair<std::string_view, std::string>> kinds{
      {"token_refiner.refiner_blocks.",
       "a transformer in the diffusers layout, or a shard of one; put it in a checkpoint's transformer/ folder, and "
       "pass that checkpoint as --model"},
      {"audio_to_video_attn.", "LTX-2's transformer; that model takes a whole checkpoint, as --model"},
      {".self_attn.q_proj.", fmt::format("a text encoder, {}", own_part)},
      {"decoder.", fmt::format("a VAE, {}", own_part)}};
  for (const auto& [piece, kind] : kinds) {
    if (any_name_has(tensors, piece)) throw_bad_file(path, "it is " + kind);
  }
  throw_bad_file(path, fmt::format("it is another model than MiniMax-H3, or only a shard of it, since it has no "
                                   "{}weight; {}",
                                   dit_telltale, use_a_known_form));
}

/// By the weight's name. A tensor's marker adds to the header's.
std::map<std::string, Json> take_markers(const tensor::AdapterFile& header, StoredTensors& tensors) {
  const auto object_in = [&](std::string_view text, const std::string& place) {
    Json object = Json::parse(text, nullptr, false);
    if (!object.is_object()) throw_bad_file(header.path, fmt::format("'{}' is damaged; fetch the file again", place));
    return object;
  };
  std::map<std::string, Json> markers;
  if (const std::string all = header.stated("_quantization_metadata"); !all.empty()) {
    const Json layers = object_in(all, "_quantization_metadata").value("layers", Json::object());
    for (const auto& [layer, marker] : layers.items()) {
      // The name may have a prefix, whether or not the tensors have.
      std::string weight = layer + ".weight";
      while (!tensors.contains(weight) && weight.find('.') != std::string::npos) weight.erase(0, weight.find('.') + 1);
      if (marker.is_object()) markers[weight] = marker;
    }
  }
  for (const auto& [name, stored] : tensors) {
    if (!name.ends_with(marker_ending)) continue;
    const std::string_view text{reinterpret_cast<const char*>(stored.bytes.data()), stored.bytes.size()};
    markers[name.substr(0, name.rfind('.')) + ".weight"].update(object_in(text, name));
  }
  std::erase_if(tensors, [](const auto& entry) { return entry.first.ends_with(marker_ending); });
  return markers;
}

/// Nothing for rotated INT8.
std::optional<std::string> other_form(const Json& marker) {
  const Json format = marker.value("format", Json{});
  if (format == "int8_tensorwise") {
    if (marker.value("convrot", Json{}) == true) return std::nullopt;
    return "INT8 without ConvRot's rotation";
  }
  for (const auto& [key, form] : {std::pair{"float8_e4m3fn", "FP8 (fp8_scaled)"},
                                  {"float8_e5m2", "FP8 (fp8_scaled)"},
                                  {"mxfp8", "MXFP8"},
                                  {"nvfp4", "NVFP4"},
                                  {"asym_w4a8_int8", "W4A8"},
                                  {"convrot_w4a4", "W4A4"}}) {
    if (format == key) return form;
  }
  return "quantised as " + to_text(format);
}

/// For files whose tensors alone show their form. The first row that applies.
void refuse_by_tensors(const fs::path& file, const StoredTensors& tensors) {
  for (const auto& [piece, form] : {std::pair{".weight_scale_2", "NVFP4"},
                                    {".weight_s_rel", "W4A8"},
                                    {".absmax", "NF4"},
                                    {".weight._data", "quantised by Quanto"}}) {
    if (any_name_has(tensors, piece)) refuse_form(file, form);
  }
  for (const auto& [name, stored] : tensors) {
    if (!stored.dtype.starts_with("F8")) continue;
    const auto scales = tensors.find(name + "_scale");
    refuse_form(file, scales != tensors.end() && scales->second.dtype == "U8" ? "MXFP8" : "FP8 (fp8_scaled)");
  }
}

std::int64_t run_in(const fs::path& file, const std::string& name, const tensor::StoredTensor& weight,
                    const Json& marker) {
  const Json stated = marker.value("convrot_groupsize", Json(256));
  for (const std::int64_t run : {4, 16, 64, 256, 1024}) {
    if (stated == run && weight.shape.size() == 2 && weight.shape[1] % run == 0) return run;
  }
  throw_bad_file(file, fmt::format("tensor '{}' has a convrot_groupsize of {}, which is no power of 4 that divides its "
                                   "rows; {}",
                                   name, to_text(stated), use_a_known_form));
}

}  // namespace

StoredTensors dit_tensors_in(const fs::path& path) {
  refuse_other_containers(path);
  const tensor::SafetensorsFile file{path};
  const StoredTensors& all = file.tensors();
  for (const char* piece : {".lora_", ".lokr_", ".hada_", ".diff_b"}) {
    if (any_name_has(all, piece)) throw_bad_file(path, "it is a LoRA or another adapter; pass it as --adapter");
  }
  const auto telling =
      std::ranges::find_if(all, [](const auto& entry) { return entry.first.find(dit_telltale) != std::string::npos; });
  if (telling == all.end()) refuse_other_model(path, all);

  const std::string prefix = telling->first.substr(0, telling->first.find(dit_telltale));
  StoredTensors tensors;
  for (const auto& [name, stored] : all) tensors[name.starts_with(prefix) ? name.substr(prefix.size()) : name] = stored;
  return tensors;
}

std::map<std::string, std::int64_t> take_int8_markers(const tensor::AdapterFile& header, StoredTensors& tensors) {
  refuse_by_tensors(header.path, tensors);  // First, since a released FP8 file has damaged markers.
  const std::map<std::string, Json> markers = take_markers(header, tensors);
  for (const auto& [name, marker] : markers) {
    if (const auto form = other_form(marker)) refuse_form(header.path, *form);
  }

  std::map<std::string, std::int64_t> runs;
  for (const auto& [name, stored] : tensors) {
    const bool marked = markers.contains(name);
    const bool floating = stored.dtype.starts_with('F') || stored.dtype == "BF16";
    if (marked ? stored.dtype != "I8" : !floating) {
      throw_bad_file(header.path, fmt::format("tensor '{}' is {}, and {} comfy_quant marks it as rotated INT8; {}",
                                              name, stored.dtype, marked ? "yet its" : "no", use_a_known_form));
    }
    if (marked) runs[name] = run_in(header.path, name, stored, markers.at(name));
  }
  return runs;
}

void refuse_misplaced_file(const fs::path& stem) {
  const auto refuse = [](const fs::path& file) {
    throw_bad_file(
        file,
        "such a file is not read from a checkpoint's folder; if it is ComfyUI's transformer, pass it as --transformer");
  };
  const std::set<fs::path> own = tensor::files_at(stem);
  if (std::ranges::none_of(own, [](const fs::path& file) { return fs::exists(file); })) {
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator{stem.parent_path(), unreadable}) {
      const fs::path& file = entry.path();
      const bool is_shard = file.filename().string().starts_with(stem.filename().string() + "-");
      if (!is_shard && (file.extension() == ".safetensors" || file.extension() == ".gguf")) refuse(file);
    }
  } else if (own.size() == 1) {
    const StoredTensors tensors = tensor::SafetensorsFile{*own.begin()}.tensors();
    const bool other_names = stem.filename() != "model" && any_name_has(tensors, dit_telltale);
    if (other_names || any_name_has(tensors, curve_table) || any_name_has(tensors, ".weight_scale"))
      refuse(*own.begin());
  }
}

}  // namespace backlot::h3
