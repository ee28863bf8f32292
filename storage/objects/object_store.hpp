#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/content.hpp"
#include "scheduler/job/job.hpp"

namespace backlot {

class ObjectReader {
public:
  virtual ~ObjectReader() = default;

  /// Fills some of `buffer` and says how much. 0 is the end.
  virtual std::size_t read(std::span<char> buffer) = 0;
};

struct ListedObject {
  std::string key;
  Instant modified = 0;  ///< On the store's clock, to the second.
};

/// Videos, inputs, assets, LoRAs, resume points and tokenizers. Keys are relative paths. Any thread may call it, and it
/// blocks.
///
/// Throws a Failure that blames the dependency: "object_missing"; "store_refused" if only an operator can mend it, as
/// with a wrong key; "disk_full"; or else "store_unavailable".
class ObjectStore {
public:
  virtual ~ObjectStore() = default;

  /// When these return, the object is durable. Until then no reader sees any of it.
  virtual StoredObject put(const std::string& key, std::string_view bytes) = 0;
  virtual StoredObject put_content(const std::string& key, const Content& content) = 0;
  StoredObject put_file(const std::string& key, const std::filesystem::path& file);

  virtual std::unique_ptr<ObjectReader> open(const std::string& key, std::int64_t offset) = 0;

  /// The objects under a prefix that ends in a slash, with those of uploads that never finished. `walk` holds only a
  /// few at a time, and `visit` may use the store.
  virtual void walk(const std::string& prefix, const std::function<void(ListedObject)>& visit) = 0;
  std::vector<ListedObject> list(const std::string& prefix);

  /// A key that does not exist is no error.
  virtual void remove(const std::string& key) = 0;

  /// Where the object is on this machine, for a store that is a folder.
  virtual std::optional<std::filesystem::path> local_path(const std::string& /*key*/) const { return std::nullopt; }

  /// A URL that anyone may download the object from, if the store can sign one for that long. It makes no request.
  virtual std::optional<std::string> signed_url(const std::string& /*key*/, std::chrono::seconds /*lifetime*/) const {
    return std::nullopt;
  }

  std::string get(const std::string& key);
  /// Nothing if there is no such object.
  std::optional<std::string> find(const std::string& key);
  /// The same, without holding it in memory.
  std::optional<Content> find_content(const std::string& key, Spool spool = {});
};

/// Opens file:///path, a plain path, or s3://bucket/prefix as the AWS_* variables describe it.
std::unique_ptr<ObjectStore> open_object_store(const std::string& url);

/// The object that names the Redis which a store belongs to.
inline constexpr const char* owner_key = "owner";

/// The prefix of all of a job's objects. object_names.hpp must know each of their names.
std::string job_prefix(const std::string& job);

/// Where a job has an input of its own. Only references need their `index` in its list.
std::string input_key(const std::string& job, InputRole role, std::size_t index = 0);

/// Where an extension has its own copy of the video that it continues.
inline std::string source_key(const std::string& job) { return job_prefix(job) + "source.mp4"; }

/// Where a picture or a sound is kept that was taken from a job's video. People's own files may have the plain name.
inline std::string extract_key(const std::string& job, const std::string& name) {
  return job_prefix(job) + "backlot-" + name;
}

/// A key that no other attempt will use, so that a holder whose lease has ended can overwrite nothing.
std::string attempt_key(const Lease& lease, std::string_view name);

}  // namespace backlot
