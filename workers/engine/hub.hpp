#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace backlot::tensor {

/// The folder that `model` names: itself, or for a hub id ("owner/name") its snapshot in the Hugging Face cache.
/// `revision` is a commit, branch or tag; empty means main. Nothing is ever downloaded.
std::filesystem::path find_model(const std::string& model, const std::string& revision);

/// The file that `adapter` names: itself, the one safetensors file in that folder, or for "owner/name/path" that path
/// in the main revision in the Hugging Face cache.
std::filesystem::path find_adapter(const std::string& adapter);

/// Where a file or a folder in the Hugging Face cache came from.
struct HubOrigin {
  std::string repository;  ///< "owner/name"
  std::string commit;
  std::filesystem::path path;  ///< Within the repository.
};

/// Nothing for a path that lies in no snapshot.
std::optional<HubOrigin> hub_origin(const std::filesystem::path& path);

}  // namespace backlot::tensor
