#include "api/prompts/prompt_form.hpp"

#include <map>

#include <yaml-cpp/yaml.h>

namespace backlot {
namespace {

std::string text_at(const YAML::Node& parent, const char* key) { return parent[key].as<std::string>(""); }

std::vector<std::string> list_at(const YAML::Node& parent, const char* key) {
  return parent[key].as<std::vector<std::string>>(std::vector<std::string>{});
}

PromptForm::Layout layout_in(const YAML::Node& node) {
  if (!node) return {};
  return {list_at(node, "fields"), text_at(node, "heading"), text_at(node, "instructions")};
}

PromptForm form_in(const YAML::Node& file) {
  PromptForm form{text_at(file, "instructions"), list_at(file, "labels"), layout_in(file["without_references"]),
                  layout_in(file["with_references"])};
  if (const YAML::Node node = file["keyframes"]) {
    form.keyframes = {text_at(node, "label"), text_at(node, "shot"), text_at(node, "first"), text_at(node, "last"),
                      text_at(node, "both")};
  }
  return form;
}

std::map<std::string, PromptForm> read_forms() {
  const std::map<std::string, std::string> files{
#include "prompt_forms.inc"
  };
  std::map<std::string, PromptForm> forms;
  for (const auto& [family, text] : files) forms[family] = form_in(YAML::Load(text));
  return forms;
}

}  // namespace

const PromptForm* prompt_form_of(const ModelFamily& family) {
  static const std::map<std::string, PromptForm> forms = read_forms();
  const auto found = forms.find(family.name);
  return found == forms.end() ? nullptr : &found->second;
}

}  // namespace backlot
