#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/models/family.hpp"

namespace backlot {

/// How a family's prompts are written. It is read from scheduler/models/prompts/FAMILY.yaml, whose keys have these
/// names.
struct PromptForm {
  /// The named parts that the language model answers with, and that the prompt is made of.
  struct Layout {
    std::vector<std::string> fields;
    std::string heading;  ///< What precedes each in the prompt, with {} for its name.
    std::string instructions;
  };

  /// For a model whose prompts speak of their first and last frames.
  struct Keyframes {
    std::string label;  ///< These two have {} for a number from 1.
    std::string shot;
    std::string first;  ///< These three are a prompt's first line, with {seconds} and with {shot} for the last one's.
    std::string last;
    std::string both;
  };

  std::string instructions;
  std::vector<std::string> labels;  ///< The words with which a label, such as <Picture 1>, names an input.
  Layout without_references;
  Layout with_references;
  std::optional<Keyframes> keyframes;

  const Layout& layout_for(const ClipSpec& spec) const {
    return spec.has_references() ? with_references : without_references;
  }
};

/// Null if nobody has described the family's prompts.
const PromptForm* prompt_form_of(const ModelFamily& family);

}  // namespace backlot
