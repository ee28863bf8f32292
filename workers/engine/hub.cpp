#include "workers/engine/hub.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <regex>
#include <vector>

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"

namespace backlot::tensor {
namespace {

namespace fs = std::filesystem;

std::string with_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::size_t end = std::min(path.find('/'), path.size());
  const std::string user = path.substr(1, end - 1);
  if (const char* home = std::getenv("HOME"); home && user.empty()) return home + path.substr(end);
  const passwd* account = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
  return account ? account->pw_dir + path.substr(end) : path;
}

/// As huggingface_hub expands it, which is what filled the cache. systemd and Docker pass ~ and $NAME on as they are.
std::string expanded(const std::string& path) {
  const std::regex variable{R"(\$(?:(\w+)|\{([^}]*)\}))"};
  std::string done;
  std::string rest = with_home(path);
  for (std::smatch found; std::regex_search(rest, found, variable); rest = found.suffix().str()) {
    const char* value = std::getenv((found.str(1) + found.str(2)).c_str());
    done += found.prefix().str() + (value ? value : found.str());
  }
  return done + rest;
}

/// In the order in which huggingface_hub reads them.
fs::path hub_cache() {
  const std::pair<const char*, const char*> places[] = {{"HF_HUB_CACHE", ""},
                                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                                        {"HF_HOME", "hub"},
                                                        {"XDG_CACHE_HOME", "huggingface/hub"},
                                                        {"HOME", ".cache/huggingface/hub"}};
  for (const auto& [variable, below] : places) {
    if (const char* value = std::getenv(variable); value && *value) return fs::path{expanded(value)} / below;
  }
  return ".cache/huggingface/hub";
}

bool is_hub_id(const std::string& model) {
  return std::ranges::count(model, '/') == 1 && model.find_first_of("/.~") != 0 && !model.ends_with('/');
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Where the cache has a revision of "owner/name", if it has.
fs::path snapshot_of(const std::string& model, const std::string& revision) {
  const std::size_t slash = model.find('/');
  const fs::path repository =
      hub_cache() / fmt::format("models--{}--{}", model.substr(0, slash), model.substr(slash + 1));
  std::string commit;
  if (!(std::ifstream{repository / "refs" / revision} >> commit)) commit = revision;
  return repository / "snapshots" / commit;
}

/// "owner/name/path"
struct HubFile {
  std::string repository;
  std::string path;

  static std::optional<HubFile> parse(const std::string& name) {
    const std::size_t slash = name.find('/', name.find('/') + 1);
    if (slash == std::string::npos || !is_hub_id(name.substr(0, slash))) return std::nullopt;
    return HubFile{name.substr(0, slash), name.substr(slash + 1)};
  }

  /// Not with operator/, which would take a path that starts with a slash out of the cache.
  fs::path in_cache(const std::string& revision) const { return snapshot_of(repository, revision) += "/" + path; }
};

[[noreturn]] void throw_no_adapter(const std::string& why) {
  throw Failure{Blame::group, errc::adapter_not_found, why};
}

fs::path adapter_at(const fs::path& path) {
  if (!is_folder(path)) return path;
  std::vector<fs::path> files;
  for (const auto& file : fs::directory_iterator{path}) {
    if (file.path().extension() == ".safetensors") files.push_back(file);
  }
  if (files.size() != 1) {
    throw_no_adapter(fmt::format("the folder {} holds {} safetensors files; name the adapter's own file", path.string(),
                                 files.size()));
  }
  return files.front();
}

/// `name` may be the file's or its folder's. Another revision than the pinned one is the user's own choice.
const Pin* pin_for(const fs::path& name, const std::string& revision, std::span<const Pin> pins) {
  const auto found = std::ranges::find_if(pins, [&](const Pin& pin) {
    const fs::path file{pin.name};
    return (name == file || name / file.filename() == file) && (revision.empty() || revision == pin.commit);
  });
  return found == pins.end() ? nullptr : &*found;
}

}  // namespace

fs::path find_model(const std::string& model, const std::string& revision) {
  if (is_folder(model)) return fs::canonical(model);
  if (!is_hub_id(model)) {
    throw Failure{Blame::group, errc::model_not_found,
                  fmt::format("the model '{}' is neither a folder nor a hub id like MiniMaxAI/MiniMax-H3", model)};
  }

  const std::string wanted = revision.empty() ? "main" : revision;
  if (const fs::path snapshot = snapshot_of(model, wanted); is_folder(snapshot)) return fs::canonical(snapshot);

  throw Failure{Blame::group, errc::model_not_found,
                fmt::format("there is no folder '{0}', and the Hugging Face cache in {1} lacks revision '{2}' of that "
                            "model; fetch it with: ops/pull-model {0} --revision {2}",
                            model, hub_cache().string(), wanted)};
}

FoundAdapter find_adapter(const std::string& adapter, std::span<const Pin> pins) {
  std::error_code ignored;
  if (fs::exists(adapter, ignored)) return {adapter_at(adapter)};

  const std::size_t at = adapter.ends_with(".safetensors") ? std::string::npos : adapter.rfind('@');
  const std::string name = adapter.substr(0, at);
  const std::string revision = at == std::string::npos ? "" : adapter.substr(at + 1);
  const std::optional<HubFile> file = HubFile::parse(name);
  if (!file)
    throw_no_adapter(fmt::format("the adapter '{}' is neither a file nor owner/name/path on the hub", adapter));

  const Pin* const pin = pin_for(name, revision, pins);
  std::vector<std::string> revisions{revision.empty() ? "main" : revision};
  // The digest tells whether main's file is the same, and so spares a second download.
  if (pin) revisions = {std::string{pin->commit}, "main"};
  for (const std::string& each : revisions) {
    const fs::path cached = file->in_cache(each);
    if (fs::exists(cached, ignored)) return {adapter_at(cached), pin};
  }
  throw_no_adapter(fmt::format(
      "the adapter '{}' is neither a file nor in the Hugging Face cache in {}; fetch it with: "
      "ops/pull-model --adapter {}{}",
      adapter, hub_cache().string(), pin ? pin->name : name, revision.empty() ? "" : " --revision " + revision));
}

fs::path find_transformer(const std::string& transformer) {
  std::error_code ignored;
  if (fs::exists(transformer, ignored)) return transformer;

  std::string remedy = "give a file's path, or owner/name/path in the Hugging Face cache";
  if (const std::optional<HubFile> file = HubFile::parse(transformer)) {
    fs::path cached = file->in_cache("main");
    if (fs::exists(cached, ignored)) return cached;
    remedy =
        fmt::format("check the path, or if it is on the hub, run: hf download {} {}", file->repository, file->path);
  }
  throw Failure{Blame::group, errc::model_not_found,
                fmt::format("the transformer '{}' does not exist; {}", transformer, remedy)};
}

std::optional<HubOrigin> hub_origin(const fs::path& path) {
  constexpr std::string_view prefix = "models--";
  for (fs::path snapshot = path; snapshot.has_relative_path(); snapshot = snapshot.parent_path()) {
    std::string repository = snapshot.parent_path().parent_path().filename();
    const std::size_t slash = repository.find("--", prefix.size());
    if (snapshot.parent_path().filename() != "snapshots" || !repository.starts_with(prefix)) continue;
    if (slash != std::string::npos) repository.replace(slash, 2, "/");
    return HubOrigin{repository.substr(prefix.size()), snapshot.filename(), path.lexically_relative(snapshot)};
  }
  return std::nullopt;
}

}  // namespace backlot::tensor
