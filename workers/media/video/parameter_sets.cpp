#include "workers/media/video/parameter_sets.hpp"

#include <algorithm>
#include <cstdint>

#include "workers/media/video/mp4_reader.hpp"

namespace backlot {
namespace {

// The first bytes of a sequence parameter set: its type, its profile, its constraints and its level.
constexpr std::size_t sequence_head_bytes = 4;
constexpr int sequence_type = 7;
constexpr int picture_type = 8;
constexpr int baseline_profile = 66;

std::uint8_t byte_at(std::string_view bytes, std::size_t at) { return static_cast<std::uint8_t>(bytes.at(at)); }

std::string_view take_bytes(std::string_view& box, std::size_t count) {
  if (box.size() < count) throw_damaged("its header is cut short");
  return std::exchange(box, box.substr(count)).substr(0, count);
}

std::vector<std::string> take_sets(std::string_view& box, int count_mask) {
  std::vector<std::string> sets(byte_at(take_bytes(box, 1), 0) & count_mask);
  for (std::string& set : sets) {
    const std::string_view length = take_bytes(box, 2);
    set = take_bytes(box, byte_at(length, 0) << 8 | byte_at(length, 1));
  }
  return sets;
}

void append_sets(std::string& box, const std::vector<std::string>& sets, int reserved_bits) {
  box += static_cast<char>(reserved_bits | static_cast<int>(sets.size()));
  for (const std::string& set : sets)
    box += std::string{static_cast<char>(set.size() >> 8), static_cast<char>(set.size())} + set;
}

bool has_set(const std::vector<std::string>& sets, const std::string& set) { return std::ranges::count(sets, set) > 0; }

}  // namespace

ParameterSets ParameterSets::from_box(std::string_view box) {
  take_bytes(box, 5);
  ParameterSets sets{.sequence = take_sets(box, 0x1F), .picture = take_sets(box, 0xFF), .tail = std::string{box}};
  const auto is_short = [](const std::string& set) { return set.size() < sequence_head_bytes; };
  if (sets.sequence.empty() || std::ranges::any_of(sets.sequence, is_short)) throw_damaged("its header is incomplete");
  return sets;
}

ParameterSets ParameterSets::from_stream(std::string_view stream) {
  constexpr std::string_view start_code{"\0\0\0\1", 4};
  ParameterSets sets;
  while (stream.size() > start_code.size()) {
    stream.remove_prefix(start_code.size());
    const std::string_view unit = take_bytes(stream, std::min(stream.find(start_code, 1), stream.size()));
    if ((byte_at(unit, 0) & 0x1F) == sequence_type) sets.sequence.emplace_back(unit);
    if ((byte_at(unit, 0) & 0x1F) == picture_type) sets.picture.emplace_back(unit);
  }
  return sets;
}

std::string ParameterSets::box() const {
  // The box asks for a decoder that can play them all.
  std::uint8_t profile = 0;
  std::uint8_t constraints = 0xFF;
  std::uint8_t level = 0;
  for (const std::string& set : sequence) {
    profile = std::max(profile, byte_at(set, 1));
    constraints &= byte_at(set, 2);
    level = std::max(level, byte_at(set, 3));
  }
  constexpr char version = 1;
  constexpr char four_byte_lengths = '\xFF';
  std::string box{version, static_cast<char>(profile), static_cast<char>(constraints), static_cast<char>(level),
                  four_byte_lengths};
  append_sets(box, sequence, 0xE0);
  append_sets(box, picture, 0);
  return box + tail;
}

bool ParameterSets::includes(const ParameterSets& other) const {
  return std::ranges::all_of(other.sequence, [&](const auto& set) { return has_set(sequence, set); }) &&
         std::ranges::all_of(other.picture, [&](const auto& set) { return has_set(picture, set); });
}

void ParameterSets::add(const ParameterSets& other) {
  std::ranges::copy_if(other.sequence, std::back_inserter(sequence),
                       [&](const auto& set) { return !has_set(sequence, set); });
  std::ranges::copy_if(other.picture, std::back_inserter(picture),
                       [&](const auto& set) { return !has_set(picture, set); });
  if (tail.empty()) tail = other.tail;
}

bool ParameterSets::may_reorder() const {
  return std::ranges::any_of(sequence, [](const std::string& set) { return byte_at(set, 1) != baseline_profile; });
}

}  // namespace backlot
