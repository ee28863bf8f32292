#include "tests/support/ranks/tensor_file.hpp"

#include "scheduler/base/json.hpp"
#include "tests/support/files.hpp"
#include "workers/engine/weights.hpp"

namespace backlot::test {

TensorFile TensorFile::read(const std::filesystem::path& path) {
  const tensor::SafetensorsFile stored{path};
  TensorFile file{.metadata = stored.metadata()};
  for (const auto& [name, value] : stored.tensors()) file.tensors[name] = tensor::view_of(value, name).clone();
  return file;
}

std::filesystem::path TensorFile::write(const std::filesystem::path& path) const {
  const std::map<at::ScalarType, std::string> types{{at::kFloat, "F32"},     {at::kHalf, "F16"},
                                                    {at::kBFloat16, "BF16"}, {at::kChar, "I8"},
                                                    {at::kByte, "U8"},       {at::kFloat8_e4m3fn, "F8_E4M3"}};
  Json header{{"__metadata__", metadata}};
  std::string data;
  for (const auto& [name, value] : tensors) {
    header[name] = {{"dtype", types.at(value.scalar_type())},
                    {"shape", value.sizes().vec()},
                    {"data_offsets", {data.size(), data.size() + value.nbytes()}}};
    data.append(static_cast<const char*>(value.contiguous().const_data_ptr()), value.nbytes());
  }
  const std::string text = to_text(header);
  const std::uint64_t size = text.size();
  std::filesystem::create_directories(path.parent_path());
  write_file(path, std::string{reinterpret_cast<const char*>(&size), sizeof size} + text + data);
  return path;
}

TensorFile& TensorFile::rename(const std::string& from, const std::string& to) {
  for (const auto& [name, value] : std::exchange(tensors, {})) {
    const std::size_t at = name.find(from);
    tensors[at == std::string::npos ? name : std::string{name}.replace(at, from.size(), to)] = value;
  }
  return *this;
}

}  // namespace backlot::test
