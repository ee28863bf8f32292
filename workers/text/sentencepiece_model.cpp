#include "workers/text/sentencepiece_model.hpp"

#include <bit>
#include <stdexcept>
#include <unordered_map>
#include <vector>

#include "scheduler/base/json.hpp"

namespace backlot {
namespace {

/// A message in protobuf's wire format. SentencePiece installs no headers for the classes of its own.
class ProtoMessage {
public:
  ProtoMessage& integer(int field, std::uint64_t value) {
    varint(field << 3);
    varint(value);
    return *this;
  }

  ProtoMessage& text(int field, std::string_view value) {
    varint(field << 3 | 2);
    varint(value.size());
    bytes_ += value;
    return *this;
  }

  ProtoMessage& real(int field, float value) {
    varint(field << 3 | 5);
    for (int shift = 0; shift < 32; shift += 8)
      bytes_ += static_cast<char>(std::bit_cast<std::uint32_t>(value) >> shift);
    return *this;
  }

  ProtoMessage& message(int field, const ProtoMessage& value) { return text(field, value.bytes_); }

  const std::string& bytes() const { return bytes_; }

private:
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

/// The numbers that sentencepiece_model.proto gives to fields and values.
namespace proto {
constexpr int pieces = 1, trainer_spec = 2, normalizer_spec = 3;
constexpr int piece = 1, score = 2, type = 3;
constexpr int model_type = 3, byte_fallback = 35, bpe = 2;
constexpr int add_dummy_prefix = 3, remove_extra_whitespaces = 4;
enum PieceType { normal = 1, unknown = 2, control = 3, byte = 6 };
}  // namespace proto

std::vector<std::string_view> pieces_by_id(const Json& vocabulary) {
  std::vector<std::string_view> pieces(vocabulary.size());
  for (const auto& [piece, id] : vocabulary.get_ref<const Json::object_t&>()) {
    if (!id.is_number_unsigned() || id >= pieces.size() || !pieces[id.get<std::size_t>()].empty()) {
      throw std::invalid_argument{"'model/vocab' must number its pieces from 0, with no gaps or repeats"};
    }
    pieces[id.get<std::size_t>()] = piece;
  }
  return pieces;
}

/// For each piece that a merge makes, the place of the first such merge.
std::unordered_map<std::string, int> merge_ranks(const Json& merges) {
  std::unordered_map<std::string, int> ranks;
  int rank = 0;
  for (const Json& merge : merges) {
    std::string joined = merge.is_string() ? merge : merge.at(0);
    if (merge.is_string()) {
      std::erase(joined, ' ');
    } else {
      joined += merge.at(1).get_ref<const std::string&>();
    }
    ranks.try_emplace(std::move(joined), rank++);
  }
  return ranks;
}

bool is_one_character(std::string_view piece) {
  return std::ranges::count_if(piece, [](char byte) { return (byte & 0xC0) != 0x80; }) == 1;
}

bool stands_for_byte(std::string_view piece) {
  return piece.size() == 6 && piece.starts_with("<0x") && piece.ends_with('>');
}

}  // namespace

std::string sentencepiece_model(const Json& bpe) {
  if (!bpe.contains("vocab") || !bpe.at("vocab").is_object())
    throw std::invalid_argument{"'model/vocab' must be an object"};
  if (!bpe.contains("merges") || !bpe.at("merges").is_array())
    throw std::invalid_argument{"'model/merges' must be a list"};
  const auto ranks = merge_ranks(bpe.at("merges"));
  const std::string unknown = bpe.at("unk_token");
  ProtoMessage model;
  for (const std::string_view piece : pieces_by_id(bpe.at("vocab"))) {
    // SentencePiece has no list of merges: it joins the neighbours that make the normal piece with the best score.
    const auto rank = ranks.find(std::string{piece});
    const bool merged = rank != ranks.end();
    proto::PieceType type = merged || is_one_character(piece) ? proto::normal : proto::control;
    if (stands_for_byte(piece)) type = proto::byte;
    if (piece == unknown) type = proto::unknown;
    const float score = merged ? -static_cast<float>(rank->second) : 0;
    model.message(proto::pieces,
                  ProtoMessage{}.text(proto::piece, piece).real(proto::score, score).integer(proto::type, type));
  }
  model.message(proto::trainer_spec,
                ProtoMessage{}.integer(proto::model_type, proto::bpe).integer(proto::byte_fallback, true));
  model.message(proto::normalizer_spec,
                ProtoMessage{}.integer(proto::add_dummy_prefix, false).integer(proto::remove_extra_whitespaces, false));
  return model.bytes();
}

}  // namespace backlot
