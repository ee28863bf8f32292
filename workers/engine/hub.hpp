#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "workers/engine/pin.hpp"

namespace backlot::tensor {

/// The folder that `model` names: itself, or for a hub id ("owner/name") its snapshot in the Hugging Face cache.
/// `revision` is a commit, branch or tag; empty means main. Nothing is ever downloaded.
std::filesystem::path find_model(const std::string& model, const std::string& revision);

struct FoundAdapter {
  std::filesystem::path path;
  const Pin* pin = nullptr;  ///< What it has to be, if anything.
};

/// The file that `adapter` names: itself, the one safetensors file in that folder, or for "owner/name/path@revision"
/// that path in the Hugging Face cache. With no revision it is the pinned one, or else main.
FoundAdapter find_adapter(const std::string& adapter, std::span<const Pin> pins = {});

/// The file that `transformer` names: itself, or "owner/name/path" as for an adapter.
std::filesystem::path find_transformer(const std::string& transformer);

/// Where a file or a folder in the Hugging Face cache came from.
struct HubOrigin {
  std::string repository;  ///< "owner/name"
  std::string commit;
  std::filesystem::path path;  ///< Within the repository.
};

/// Nothing for a path that lies in no snapshot.
std::optional<HubOrigin> hub_origin(const std::filesystem::path& path);

}  // namespace backlot::tensor
