#include "api/request/lora_fields.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "api/request/found_media.hpp"
#include "api/request/limits.hpp"
#include "api/request/names.hpp"
#include "api/request/text.hpp"

namespace backlot::request {
namespace {

std::optional<Field> take_either(Field& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (auto member = take_member(object, key)) return member;
  }
  return std::nullopt;
}

std::string name_in(const Field& name) {
  constexpr std::string_view extension = ".safetensors";
  constexpr std::size_t longest = 255;
  std::string_view text = trimmed(name.text());
  if (text.ends_with(extension)) text.remove_suffix(extension.size());
  if (text.empty() || text.size() > longest || text.find_first_of("/\\") != std::string_view::npos) {
    name.reject("a name from GET /v1/loras, never a path");
  }
  return std::string{text};
}

/// vLLM-Omni's clients must send a path beside the name. It is never opened, and must be of a file of that name.
bool is_path_of(std::string path, const std::string& name) {
  path = "/" + path + "/";
  return path.find("/" + name + "/") != std::string::npos || path.ends_with("/" + name + ".safetensors/");
}

Lora lora_in(Field item) {
  if (!item.value.is_object()) return {name_in(item)};
  const auto name = take_either(item, {"name", "lora_name"});
  const auto path = take_either(item, {"path", "local_path", "lora_path"});
  if (path && (!name || !is_path_of(path->text(), name_in(*name)))) {
    refuse(errc::unsupported_parameter, path->name,
           "the server reads no paths; choose a LoRA by its name in GET /v1/loras");
  }
  if (!name)
    refuse(errc::missing_parameter, item.name + ".name",
           fmt::format("{} has no name; GET /v1/loras lists them", item.name));

  Lora lora{name_in(*name)};
  if (const auto scale = take_either(item, {"scale", "lora_scale", "strength"})) {
    lora.scale = scale->number();
    if (std::abs(lora.scale) > request_limits::lora_scale)
      scale->reject(fmt::format("from -{0} to {0}", request_limits::lora_scale));
  }
  take_either(item, {"int_id", "lora_int_id"});  // A key of vLLM-Omni's own cache.
  if (const auto target = take_member(item, "target"); target && !is_among(target->word(), "all transformer"))
    target->reject("all or transformer, since the model has only one");
  for (const auto& [key, value] : item.value.items()) {
    if (!is_absent(value))
      refuse(errc::invalid_value, item.name,
             fmt::format("{} may have name and scale, but not {}", item.name, excerpt(key)));
  }
  return lora;
}

}  // namespace

std::optional<std::vector<Lora>> take_loras(Fields& fields) {
  std::optional<std::vector<Lora>> loras;
  for (const char* name : {"loras", "lora"}) {
    const bool says_none = fields.is_empty_list(name);
    auto field = fields.take_structure(name);
    if ((says_none || field) && !loras) loras.emplace();
    if (!field || field->as_boolean() == false || (field->value.is_string() && field->word() == "none")) continue;
    for (Field& item : elements_of(std::move(*field))) {
      const std::string param = item.name;
      Lora lora = lora_in(std::move(item));
      if (loras->size() == max_loras)
        refuse(errc::invalid_value, name, fmt::format("a request may stack {} LoRAs at most", max_loras));
      if (std::ranges::count(*loras, lora.name, &Lora::name) > 0) {
        refuse(errc::invalid_value, param,
               fmt::format("the LoRA '{}' is named twice; give it once, with its scale", excerpt(lora.name)));
      }
      loras->push_back(std::move(lora));
    }
  }
  return loras;
}

}  // namespace backlot::request
