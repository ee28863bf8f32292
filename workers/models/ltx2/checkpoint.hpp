#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "workers/models/ltx2/config.hpp"

namespace backlot::ltx2 {

/// A model's files, in whichever layout, and what their configs say. This header needs no libtorch.
struct Checkpoint {
  /// Where one part's tensors are.
  struct Part {
    std::filesystem::path stem;  ///< Its safetensors files, less the extension.
    /// What they call a tensor. The engine asks by the diffusers layout's names, with Gemma's under
    /// `language_model.model.`.
    std::function<std::string(const std::string& name)> stored_name;
  };

  std::filesystem::path root;
  std::string name;  ///< For clients: "owner/name@commit", or the folder's or the file's own name.
  ModelConfig config;
  std::filesystem::path tokenizer;
  Part text;
  Part connectors;
  Part dit;
  Part video;
  std::optional<Part> upsampler;
  std::filesystem::path upsampler_place;  ///< Where one is looked for, to tell someone who needs two stages.
  Part audio;
  Part vocoder;

  /// `model` is a folder, a hub id or Lightricks' single file. It reads configs and headers, and throws a Failure that
  /// names the file and the key for a model that this engine cannot run.
  static Checkpoint find(const std::string& model, const std::string& revision);
};

}  // namespace backlot::ltx2
