#pragma once

#include <string>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

/// The `model` of a tokenizer.json, a BPE that falls back to bytes, as the bytes of a SentencePiece model file. It
/// turns each space into U+2581 and changes nothing else. Tables that make no such model are a std::exception.
std::string sentencepiece_model(const nlohmann::json& bpe);

}  // namespace backlot
