#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "storage/objects/object_store.hpp"
#include "storage/redis/script_runner.hpp"

namespace backlot {

/// The adapters in --lora-dir. It looks at the folder on every call, so a file is usable as soon as it is whole. Any
/// thread may use it, and it blocks.
class LoraLibrary {
public:
  struct Entry {
    std::string file;  ///< Within the folder.
    std::int64_t bytes = 0;
    std::int64_t modified = 0;  ///< In Unix seconds.
    std::string fault;          ///< Why it cannot be used, so far as its header tells.
    bool has_settings = false;  ///< The PEFT settings beside it are its own.
  };

  /// With no folder there are none.
  LoraLibrary(std::filesystem::path folder, ScriptRunner& scripts, ObjectStore& objects)
      : folder_{std::move(folder)}, scripts_{scripts}, objects_{objects} {}

  /// By name.
  std::map<std::string, Entry> list();

  /// Gives LoRAs that have only their names their files, in the object store, where every worker finds them. What
  /// happens to the folder afterwards does not touch the job. Throws the request's "lora_not_found" or "invalid_lora".
  void resolve(std::vector<Lora>& loras);

private:
  /// What has been learned of a file while it stayed the same.
  struct Known {
    std::string stamp;
    std::mutex mutex;  ///< Requests for one file wait for the first to hash it.
    std::optional<std::string> fault;
    bool is_from_peft = false;
    std::string sha256;
  };

  /// Each adapter's name, and its file within the folder.
  std::map<std::string, std::string> files() const;
  std::shared_ptr<Known> known(const std::string& file, const Content& content);
  Entry describe(const std::string& file);
  StoredObject keep(const std::string& file);

  std::filesystem::path folder_;
  ScriptRunner& scripts_;
  ObjectStore& objects_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Known>> known_;  ///< By file.
};

}  // namespace backlot
