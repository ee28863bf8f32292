#include "workers/engine/adapter_file.hpp"

#include <regex>

#include <fmt/core.h>

#include "scheduler/base/json.hpp"
#include "workers/engine/hub.hpp"

namespace backlot::tensor {
namespace {

namespace fs = std::filesystem;

std::string public_name(const fs::path& file) {
  const fs::path path = fs::absolute(file).lexically_normal();
  if (const auto origin = hub_origin(path)) return origin->repository / origin->path;
  // Trainers give every adapter the same name, in a folder that has the telling one.
  const bool nameless = std::regex_match(path.stem().string(),
                                         std::regex{"adapter|adapter_model|pytorch_lora_weights", std::regex::icase});
  return nameless ? path.parent_path().filename() / path.filename() : path.filename();
}

}  // namespace

AdapterFile AdapterFile::open(const fs::path& path) {
  AdapterFile file{.path = path, .contents = SafetensorsFile{path}, .name = public_name(path)};
  if (file.contents.tensors().empty()) throw_bad_file(path, "it holds no tensors");
  if (const std::string format = file.stated("format");
      format.starts_with("fastvideo-lora") && format != fastvideo_format) {
    throw_bad_file(path, fmt::format("its format is {}, and only {} is supported", format, fastvideo_format));
  }
  return file;
}

std::string AdapterFile::stated(const std::string& key) const {
  const auto found = contents.metadata().find(key);
  return found == contents.metadata().end() ? "" : found->second;
}

Json AdapterFile::settings() const {
  Json settings = Json::object();
  for (const auto& [key, text] : contents.metadata()) {
    // Not objects, which may be large and deep: a trainer's tag counts, or a whole workflow.
    Json value = text.starts_with('{') ? Json(text) : Json::parse(text, nullptr, false);
    settings[key] = value.is_discarded() ? Json(text) : std::move(value);
  }
  return settings;
}

std::int64_t AdapterFile::count_keys(std::string_view piece) const {
  return std::ranges::count_if(contents.tensors(),
                               [&](const auto& entry) { return entry.first.find(piece) != std::string::npos; });
}

std::string_view without_prefix(std::string_view key) {
  for (const std::string_view prefix :
       {"base_model.model.", "transformer.", "transformer_ref.", "diffusion_model.", "lora_unet_"}) {
    if (key.starts_with(prefix)) key.remove_prefix(prefix.size());
  }
  return key;
}

}  // namespace backlot::tensor
