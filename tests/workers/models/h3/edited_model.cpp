#include "tests/workers/models/h3/edited_model.hpp"

#include <fstream>

#include "workers/engine/safetensors.hpp"

namespace backlot::test {

EditedModel::EditedModel(const std::filesystem::path& original) {
  copy(original, root(), std::filesystem::copy_options::recursive);
}

void EditedModel::replace(const std::string& file, std::string_view from, std::string_view to) const {
  std::string content = read_file(root() / file);
  write_file(root() / file, content.replace(content.find(from), from.size(), to));
}

void EditedModel::overwrite(const std::string& stem, const std::string& tensor, std::size_t first, std::size_t count,
                            std::uint16_t word) const {
  const tensor::StoredTensor stored = tensor::SafetensorsShards{root() / stem}.at(tensor);
  std::fstream file{stored.file, std::ios::in | std::ios::out | std::ios::binary};
  file.seekp(stored.bytes.subspan(first * sizeof word).data() - static_cast<const std::byte*>(stored.mapping.get()));
  for (std::size_t index = 0; index < count; ++index) file.write(reinterpret_cast<const char*>(&word), sizeof word);
}

}  // namespace backlot::test
