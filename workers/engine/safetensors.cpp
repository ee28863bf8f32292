#include "workers/engine/safetensors.hpp"

#include <cstring>
#include <fstream>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"

namespace backlot::tensor {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view fetch_again = "fetch the file again";

[[noreturn]] void throw_unreadable(const fs::path& file, int error) {
  throw_bad_file(file, std::generic_category().message(error));
}

std::shared_ptr<const void> map_file(const fs::path& path, std::size_t size) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) throw_unreadable(path, errno);
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  const int error = errno;
  close(file);
  if (address == MAP_FAILED) throw_unreadable(path, error);
  return {address, [size](void* mapped) { munmap(mapped, size); }};
}

}  // namespace

void throw_bad_file(const fs::path& file, std::string_view what) {
  throw Failure{Blame::group, errc::bad_checkpoint, fmt::format("{}: {}", file.string(), what)};
}

Json read_json(const fs::path& file) {
  std::ifstream text{file};
  if (!text) throw_unreadable(file, errno);
  Json json = fs::is_directory(file) ? Json{} : Json::parse(text, nullptr, false);
  if (!json.is_object()) throw_bad_file(file, fmt::format("this is not a JSON object; {}", fetch_again));
  return json;
}

std::string digest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

SafetensorsFile::SafetensorsFile(fs::path path) : path_{std::move(path)} {
  std::error_code error;
  size_ = fs::file_size(path_, error);
  if (error) throw_unreadable(path_, error.value());

  std::uint64_t header_size = 0;
  if (size_ < sizeof header_size) throw_bad_file(path_, fmt::format("truncated to {} bytes; {}", size_, fetch_again));
  mapping_ = map_file(path_, size_);
  std::memcpy(&header_size, mapping_.get(), sizeof header_size);
  const auto rest = std::span{static_cast<const std::byte*>(mapping_.get()), size_}.subspan(sizeof header_size);
  if (header_size > rest.size()) {
    throw_bad_file(path_, fmt::format("truncated within its header, or no safetensors file (a Git LFS pointer?); {}",
                                      fetch_again));
  }

  const auto data = rest.subspan(header_size);
  const auto* const text = reinterpret_cast<const char*>(rest.data());
  const Json header = Json::parse(text, text + header_size, nullptr, false);
  if (!header.is_object()) throw_bad_file(path_, fmt::format("its header is not a JSON object; {}", fetch_again));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") {
      for (const auto& [key, value] : entry.items()) {
        metadata_[key] = value.is_string() ? value.get<std::string>() : value.is_number() ? to_text(value) : "";
      }
      continue;
    }
    try {
      for (const char* list : {"shape", "data_offsets"}) {
        // get() would convert a negative number or a fraction without a word, and one like 1e99 is undefined.
        for (const Json& number : entry.at(list)) number.get_ref<const Json::number_unsigned_t&>();
      }
      const auto [begin, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
      if (begin > end || end > data.size()) {
        throw_bad_file(path_, fmt::format("truncated: tensor '{}' takes bytes {} to {} of only {}; {}", name, begin,
                                          end, data.size(), fetch_again));
      }
      tensors_[name] = {path_, entry.at("dtype"), entry.at("shape"), data.subspan(begin, end - begin), mapping_};
    } catch (const Json::exception&) {
      throw_bad_file(path_, fmt::format("the header's entry for tensor '{}' is malformed; {}", name, fetch_again));
    }
  }
}

const StoredTensor& SafetensorsFile::at(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) throw_bad_file(path_, fmt::format("tensor '{}' is missing", name));
  return found->second;
}

std::set<fs::path> files_at(const fs::path& stem) {
  const fs::path single = stem.string() + ".safetensors";
  const fs::path index = single.string() + ".index.json";
  if (!fs::exists(index)) return {single};
  std::set<fs::path> files;
  for (const Json& name : read_json(index).value("weight_map", Json::object())) {
    if (name.is_string()) files.insert(stem.parent_path() / name.get<std::string>());
  }
  return files;
}

SafetensorsShards::SafetensorsShards(const fs::path& stem) : single_{stem.string() + ".safetensors"} {
  const fs::path index = single_.string() + ".index.json";
  if (!fs::exists(index)) return;
  index_ = index;
  try {
    read_json(index_).at("weight_map").get_to(shard_of_);
  } catch (const Json::exception&) {
    throw_bad_file(index_, fmt::format("it has no 'weight_map' from tensors to files; {}", fetch_again));
  }
}

bool SafetensorsShards::contains(const std::string& name) {
  if (!index_.empty()) return shard_of_.contains(name);
  return fs::exists(single_) && open_.try_emplace(single_, single_).first->second.tensors().contains(name);
}

const StoredTensor& SafetensorsShards::at(const std::string& name) {
  fs::path path = single_;
  if (!index_.empty()) {
    const auto found = shard_of_.find(name);
    if (found == shard_of_.end()) throw_bad_file(index_, fmt::format("tensor '{}' is missing", name));
    path.replace_filename(found->second);
  }
  if (!open_.contains(path) && !fs::exists(path)) {
    throw_bad_file(path,
                   fmt::format("the file is missing, and should hold tensor '{}'; ops/pull-model fetches it", name));
  }
  return open_.try_emplace(path, path).first->second.at(name);
}

}  // namespace backlot::tensor
