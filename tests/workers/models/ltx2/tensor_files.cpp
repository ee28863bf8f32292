#include "tests/workers/models/ltx2/tensor_files.hpp"

#include "scheduler/base/json.hpp"
#include "tests/support/files.hpp"

namespace backlot::test {

StoredTensors stored_tensors_in(const std::filesystem::path& folder) {
  StoredTensors all;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator{folder}) {
    if (path.extension() != ".safetensors") continue;
    const tensor::SafetensorsFile file{path};
    all.insert(file.tensors().begin(), file.tensors().end());
  }
  return all;
}

void write_stored_tensors(const std::filesystem::path& file, const StoredTensors& tensors,
                          const std::map<std::string, std::string>& metadata) {
  Json header{{"__metadata__", metadata}};
  std::string data;
  for (const auto& [name, stored] : tensors) {
    header[name] = {{"dtype", stored.dtype},
                    {"shape", stored.shape},
                    {"data_offsets", {data.size(), data.size() + stored.bytes.size()}}};
    data.append(reinterpret_cast<const char*>(stored.bytes.data()), stored.bytes.size());
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  const std::uint64_t size = text.size();
  std::filesystem::create_directories(file.parent_path());
  write_file(file, std::string{reinterpret_cast<const char*>(&size), sizeof size} + text + data);
}

}  // namespace backlot::test
