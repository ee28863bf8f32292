#include "storage/objects/object_store.hpp"

#include <cstdlib>

#include <fcntl.h>
#include <fmt/core.h>

#include "storage/objects/folder_store.hpp"
#include "storage/objects/s3/store.hpp"

namespace backlot {

std::string ObjectStore::get(const std::string& key) {
  const auto reader = open(key, 0);
  std::string bytes;
  std::vector<char> buffer(1 << 18);
  while (const std::size_t count = reader->read(buffer)) bytes.append(buffer.data(), count);
  return bytes;
}

std::optional<std::string> ObjectStore::find(const std::string& key) {
  try {
    return get(key);
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return std::nullopt;
  }
}

std::optional<Content> ObjectStore::find_content(const std::string& key, Spool spool) {
  try {
    const auto reader = open(key, 0);
    std::vector<char> buffer(Spool::block_bytes);
    while (const std::size_t count = reader->read(buffer)) spool.add({buffer.data(), count});
    return std::move(spool).finish();
  } catch (const Failure& failure) {
    if (failure.error().code != errc::object_missing) throw;
    return std::nullopt;
  }
}

std::vector<ListedObject> ObjectStore::list(const std::string& prefix) {
  std::vector<ListedObject> objects;
  walk(prefix, [&](ListedObject object) { objects.push_back(std::move(object)); });
  return objects;
}

StoredObject ObjectStore::put_file(const std::string& key, const std::filesystem::path& file) {
  Descriptor source{::open(file.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!source) {
    throw_errno(Blame::dependency, errno == ENOENT ? errc::object_missing : errc::store_unavailable,
                "opening " + file.string());
  }
  return put_content(key, Content{std::move(source)});
}

std::unique_ptr<ObjectStore> open_object_store(const std::string& url) {
  constexpr std::string_view file_scheme = "file://";
  if (url.starts_with(file_scheme)) return std::make_unique<FolderStore>(url.substr(file_scheme.size()));
  if (url.starts_with("s3://")) {
    return std::make_unique<S3Store>(S3Settings::from(url, [](const char* name) {
      const char* const value = std::getenv(name);
      return value ? value : "";
    }));
  }
  if (url.find("://") == std::string::npos) return std::make_unique<FolderStore>(url);
  throw Failure{Blame::request, errc::invalid_option,
                fmt::format("--store {} is not supported; use file:///a/folder or s3://bucket/prefix", url)};
}

std::string job_prefix(const std::string& job) { return fmt::format("jobs/{}/", job); }

std::string input_key(const std::string& job, InputRole role, std::size_t index) {
  if (role == InputRole::reference) return fmt::format("{}reference-{}.media", job_prefix(job), index);
  return fmt::format("{}keyframe-{}.rgb", job_prefix(job), role == InputRole::first_frame ? "first" : "last");
}

std::string attempt_key(const Lease& lease, std::string_view name) {
  return fmt::format("{}{}-{}", job_prefix(lease.job), lease.fence, name);
}

}  // namespace backlot
