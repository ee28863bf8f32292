#include "workers/text/tokenizer.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>
#include <string>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/text/byte_pairs.hpp"
#include "workers/text/unicode.hpp"

namespace backlot {
namespace {

struct AddedToken {
  std::string text;
  std::int32_t id = 0;
};

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw_errno(Blame::group, errc::bad_checkpoint, "reading " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

/// Runs `read`, and puts the name of the file before whatever it complains of.
template <class Read>
auto reading(std::string_view file, Read read) {
  try {
    return read();
  } catch (const std::exception& problem) {
    throw Failure{Blame::group, errc::bad_checkpoint, fmt::format("{}: {}", file, problem.what())};
  }
}

Json parse_object(std::string_view text) {
  Json json = Json::parse(text);
  if (!json.is_object()) throw std::invalid_argument{"it is not a JSON object"};
  return json;
}

std::int32_t parse_id(std::string_view text) {
  std::int32_t id = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), id);
  if (end != text.end() || id < 0) throw std::invalid_argument{fmt::format("'{}' is not a token id", text)};
  return id;
}

Vocabulary parse_vocabulary(std::string_view text) {
  const Json json = parse_object(text);
  Vocabulary vocabulary{json.size()};
  for (const auto& [token, id] : json.items()) vocabulary.emplace(token, parse_id(id.dump()));
  return vocabulary;
}

/// Longest first, which is the order in which they are tried.
std::vector<AddedToken> parse_added_tokens(std::string_view text, const Vocabulary& vocabulary) {
  const Json config = parse_object(text);
  std::vector<AddedToken> added;
  const Json numbered = config.value("added_tokens_decoder", Json::object());
  for (const auto& [id, token] : numbered.items()) added.push_back({token.at("content"), parse_id(id)});

  // The release writes the ids of these nowhere: they count on from the highest one.
  std::int64_t last_id = 0;
  for (const auto& [token, id] : vocabulary) last_id = std::max<std::int64_t>(last_id, id);
  for (const AddedToken& token : added) last_id = std::max<std::int64_t>(last_id, token.id);
  for (const Json& entry : config.value("additional_special_tokens", Json::array())) {
    const std::string token = entry.is_object() ? entry.at("content") : entry;
    if (std::ranges::find(added, token, &AddedToken::text) != added.end()) continue;
    const auto known = vocabulary.find(token);
    added.push_back({token, known != vocabulary.end() ? known->second : static_cast<std::int32_t>(++last_id)});
  }

  std::erase_if(added, [](const AddedToken& token) { return token.text.empty(); });
  std::ranges::stable_sort(added, std::greater{}, [](const AddedToken& token) { return token.text.size(); });
  return added;
}

}  // namespace

struct Tokenizer::Tables {
  BytePairs pairs;
  std::vector<AddedToken> added;

  const AddedToken* added_token_at(std::string_view text) const {
    for (const AddedToken& token : added) {
      if (token.text.front() == text.front() && text.starts_with(token.text)) return &token;
    }
    return nullptr;
  }

  void encode_plain(std::string_view text, std::vector<std::int32_t>& ids) const {
    const std::string normal = to_nfc(text);
    for (const std::string_view word : split_words(normal)) pairs.encode(word, ids);
  }
};

Tokenizer Tokenizer::load(const std::filesystem::path& folder) {
  const std::string vocab = read_file(folder / "vocab.json");
  const std::string merges = read_file(folder / "merges.txt");
  const std::string config = read_file(folder / "tokenizer_config.json");
  try {
    return {vocab, merges, config};
  } catch (const Failure& failure) {
    // The message starts with the file's name.
    throw Failure{Blame::group, errc::bad_checkpoint, (folder / "").string() + failure.what()};
  }
}

Tokenizer Tokenizer::read(const std::function<std::string(const char* file)>& read) {
  return {read(files[0]), read(files[1]), read(files[2])};
}

Tokenizer::Tokenizer(std::string_view vocab_json, std::string_view merges, std::string_view config_json) {
  const Vocabulary vocabulary = reading("vocab.json", [&] { return parse_vocabulary(vocab_json); });
  BytePairs pairs = reading("vocab.json", [&] { return BytePairs{vocabulary}; });
  reading("merges.txt", [&] { pairs.read_merges(merges, vocabulary); });
  auto added = reading("tokenizer_config.json", [&] { return parse_added_tokens(config_json, vocabulary); });
  tables_ = std::make_unique<const Tables>(Tables{std::move(pairs), std::move(added)});
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int32_t> ids;
  std::size_t plain_start = 0;
  for (std::size_t at = 0; at < text.size();) {
    const AddedToken* const token = tables_->added_token_at(text.substr(at));
    if (!token) {
      ++at;
      continue;
    }
    tables_->encode_plain(text.substr(plain_start, at - plain_start), ids);
    ids.push_back(token->id);
    plain_start = at += token->text.size();
  }
  tables_->encode_plain(text.substr(plain_start), ids);
  return ids;
}

}  // namespace backlot
