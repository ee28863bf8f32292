#include <algorithm>
#include <array>
#include <set>

#include "workers/media/image/decoders/decoders.hpp"

namespace backlot::codecs {
namespace {

constexpr std::size_t header_bytes = 8;
constexpr std::size_t version_bytes = 4;  ///< With the flags.

/// Views of the file. A box that is missing is empty, and libheif is left to report any damage.
struct Box {
  std::string_view type;
  std::string_view content;

  std::size_t version() const { return big_endian(content, 0, 1); }
  /// Of an item's id, in the boxes that begin with a version.
  std::size_t id_bytes() const { return version() == 0 ? 2 : 4; }

  std::vector<Box> children(std::size_t skipped = 0) const {
    std::vector<Box> boxes;
    for (std::string_view rest = content.substr(std::min(skipped, content.size())); rest.size() >= header_bytes;) {
      const bool is_long = big_endian(rest, 0, 4) == 1;
      const std::size_t header = is_long ? 2 * header_bytes : header_bytes;
      const std::size_t size = is_long ? big_endian(rest, header_bytes, 8) : big_endian(rest, 0, 4);
      if (size < header || size > rest.size()) break;
      boxes.push_back({rest.substr(4, 4), rest.substr(header, size - header)});
      rest.remove_prefix(size);
    }
    return boxes;
  }

  Box child(std::string_view wanted, std::size_t skipped = 0) const {
    const std::vector<Box> boxes = children(skipped);
    const auto found = std::ranges::find(boxes, wanted, &Box::type);
    return found == boxes.end() ? Box{} : *found;
  }
};

std::string number(std::size_t value, std::size_t width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> 8 * width);
  return bytes;
}

std::string box(std::string_view type, std::string_view content) {
  return number(header_bytes + content.size(), 4).append(type).append(content);
}

std::size_t start_of(const Box& box, const std::string& file) { return &box.type.front() - file.data() - 4; }

std::vector<std::size_t> targets_of(const Box& reference, std::size_t id_bytes) {
  std::vector<std::size_t> targets;
  for (std::size_t at = id_bytes + 2; at < reference.content.size(); at += id_bytes) {
    targets.push_back(big_endian(reference.content, at, id_bytes));
  }
  return targets;
}

/// Keeps those that make up pictures, and those that may give the primary one or its tiles their alpha.
void drop_references(std::string& file, const Box& list, std::size_t primary) {
  const std::size_t id_bytes = list.id_bytes();
  const std::vector<Box> references = list.children(version_bytes);
  std::set<std::size_t> shown{primary};
  for (const Box& reference : references) {
    if (reference.type != "dimg" || big_endian(reference.content, 0, id_bytes) != primary) continue;
    for (const std::size_t tile : targets_of(reference, id_bytes)) shown.insert(tile);
  }

  std::string kept{list.content.substr(0, version_bytes)};
  for (const Box& reference : references) {
    if (reference.type == "dimg" || reference.type == "prem") kept += box(reference.type, reference.content);
    if (reference.type != "auxl") continue;
    const std::vector<std::size_t> targets = targets_of(reference, id_bytes);
    const auto target = std::ranges::find_if(targets, [&](std::size_t id) { return shown.contains(id); });
    if (target == targets.end()) continue;
    kept += box("auxl", std::string{reference.content.substr(0, id_bytes)} + number(1, 2) + number(*target, id_bytes));
  }
  // The pixels are found by their offsets, so the room that is saved must be filled.
  if (kept.size() + header_bytes > list.content.size()) return;
  const std::string filler(list.content.size() - kept.size() - header_bytes, '\0');
  std::ranges::copy(box("iref", kept) + box("free", filler), &file[start_of(list, file)]);
}

/// In the order in which they apply.
std::vector<Box> properties_of(std::size_t item, const Box& tables) {
  const std::vector<Box> all = tables.child("ipco").children();
  std::vector<Box> properties;
  for (const Box& table : tables.children()) {
    if (table.type != "ipma") continue;
    const std::size_t index_bytes = (big_endian(table.content, 3, 1) & 1) + 1;
    for (std::size_t at = version_bytes + 4; at < table.content.size();) {
      const bool is_wanted = big_endian(table.content, at, table.id_bytes()) == item;
      std::size_t left = big_endian(table.content, at + table.id_bytes(), 1);
      for (at += table.id_bytes() + 1; left > 0; --left, at += index_bytes) {
        const std::size_t index = big_endian(table.content, at, index_bytes) & (index_bytes == 1 ? 0x7F : 0x7FFF);
        if (is_wanted && index >= 1 && index <= all.size()) properties.push_back(all[index - 1]);
      }
    }
  }
  return properties;
}

int take_orientation(std::string& file, const Box& tables, std::size_t primary) {
  // Any turns and mirrors come to one mirror from left to right, or none, and then quarter turns to the left.
  bool mirrored = false;
  std::size_t turns = 0;
  for (const Box& property : properties_of(primary, tables)) {
    const std::size_t value = big_endian(property.content, 0, 1);
    if (property.type == "irot") turns = (turns + value) % 4;
    if (property.type == "imir") {
      mirrored = !mirrored;
      turns = ((value % 2 == 1 ? 4 : 6) - turns) % 4;
    }
    // A crop that comes after them needs them where they are.
    if (property.type == "clap" && (mirrored || turns != 0)) return 1;
  }
  for (const Box& property : tables.child("ipco").children()) {
    if (property.type == "irot" || property.type == "imir") std::copy_n("free", 4, &file[start_of(property, file) + 4]);
  }
  return (mirrored ? std::array{2, 5, 4, 7} : std::array{1, 8, 3, 6})[turns];
}

}  // namespace

int simplify_heif_index(std::string& file) {
  const Box index = Box{.content = file}.child("meta");
  const Box primary_box = index.child("pitm", version_bytes);
  const std::size_t primary = big_endian(primary_box.content, version_bytes, primary_box.id_bytes());
  drop_references(file, index.child("iref", version_bytes), primary);
  return take_orientation(file, index.child("iprp", version_bytes), primary);
}

}  // namespace backlot::codecs
