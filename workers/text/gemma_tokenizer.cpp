#include "workers/text/gemma_tokenizer.hpp"

#include <array>
#include <fstream>
#include <map>

#include <fmt/core.h>
#include <sentencepiece_processor.h>
#include <utf8proc.h>

#include "scheduler/base/error.hpp"
#include "scheduler/base/json.hpp"
#include "workers/text/sentencepiece_model.hpp"

namespace backlot {
namespace {

/// What Python's str.strip() removes.
bool is_python_space(utf8proc_int32_t code) {
  if ((code >= '\t' && code <= '\r') || (code >= 0x1C && code <= 0x1F) || code == 0x85) return true;
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string_view without_outer_space(std::string_view text) {
  std::size_t begin = text.size();
  std::size_t end = text.size();
  for (std::size_t at = 0; at < text.size();) {
    utf8proc_int32_t code = 0;
    const std::string_view rest = text.substr(at);
    const auto used = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(rest.data()), std::ssize(rest), &code);
    if (used < 0) throw Failure{Blame::request, errc::invalid_prompt, "the prompt is not valid UTF-8", "prompt"};
    if (!is_python_space(code)) {
      begin = std::min(begin, at);
      end = at + used;
    }
    at += used;
  }
  return text.substr(begin, end - begin);
}

/// Another model's tokenizer.json has the same form, and would give ids without a complaint.
void check_gemma_rules(const Json& file) {
  const auto value = [&](const std::string& key) { return file.value(Json::json_pointer{"/" + key}, Json{}); };
  const auto expect = [&](const std::string& key, const Json& wanted) {
    if (value(key) != wanted) throw std::invalid_argument{fmt::format("'{}' must be {}", key, to_text(wanted))};
  };
  expect("model/type", "BPE");
  expect("model/byte_fallback", true);
  if (!value("model/ignore_merges").is_null()) expect("model/ignore_merges", false);
  expect("normalizer/pattern/String", " ");
  expect("normalizer/content", "▁");
  // Gemma's cuts at spaces, of which the normaliser has left none.
  if (!value("pre_tokenizer").is_null()) expect("pre_tokenizer/pattern/String", " ");
}

/// The tokens that are taken out of the text before anything is merged. Gemma has thousands.
class WholeTokens {
public:
  using Entry = std::pair<const std::string, std::int32_t>;

  void add(const Json& token) {
    const std::string text = token.at("content");
    const auto refuse = [&](std::string_view what) {
      throw std::invalid_argument{fmt::format("{} in 'added_tokens' {}", to_text(text), what)};
    };
    const Json& id = token.at("id");
    if (text.empty() || !id.is_number_unsigned() || id >= INT32_MAX) refuse("needs a text and an id");
    for (const char* rule : {"lstrip", "rstrip", "single_word"}) {
      if (token.value(rule, false)) refuse(fmt::format("must not set '{}'", rule));
    }
    const bool has_space = text.find(' ') != std::string::npos || text.find("▁") != std::string::npos;
    if (has_space && token.value("normalized", false)) refuse("must not set 'normalized'");
    ids_[text] = id;
    std::size_t& longest = longest_[static_cast<unsigned char>(text.front())];
    longest = std::max(longest, text.size());
  }

  /// The longest that `text` starts with.
  const Entry* starting(std::string_view text) const {
    const std::size_t longest = longest_[static_cast<unsigned char>(text.front())];
    for (text = text.substr(0, longest); !text.empty(); text.remove_suffix(1)) {
      if (const auto found = ids_.find(text); found != ids_.end()) return &*found;
    }
    return nullptr;
  }

private:
  std::map<std::string, std::int32_t, std::less<>> ids_;
  std::array<std::size_t, 256> longest_{};  ///< By first byte.
};

}  // namespace

struct GemmaTokenizer::Tables {
  sentencepiece::SentencePieceProcessor pieces;
  WholeTokens whole;
  std::int32_t bos = 0;
  std::int32_t size = 0;

  explicit Tables(const Json& file) {
    check_gemma_rules(file);
    const auto status = pieces.LoadFromSerializedProto(sentencepiece_model(file.at("model")));
    if (!status.ok()) throw std::invalid_argument{fmt::format("'model/vocab' is unusable ({})", status.message())};
    bos = file.at("model").at("vocab").at("<bos>");
    size = pieces.GetPieceSize();
    for (const Json& token : file.at("added_tokens")) {
      whole.add(token);
      size = std::max(size, token.at("id").get<std::int32_t>() + 1);
    }
  }

  void merge(std::string_view text, std::vector<std::int32_t>& ids) const {
    std::vector<int> merged;
    invariant(pieces.Encode(text, &merged).ok(), "a model that has loaded encodes any UTF-8");
    ids.insert(ids.end(), merged.begin(), merged.end());
  }
};

// Not from tokenizer.model: transformers 5 does not save that, and it lacks some of the added tokens.
GemmaTokenizer GemmaTokenizer::load(const std::filesystem::path& folder) {
  std::ifstream content{folder / file};
  return read(content, folder / file);
}

GemmaTokenizer GemmaTokenizer::read(std::istream& content, const std::string& name) {
  try {
    if (!content) throw std::system_error{errno, std::generic_category()};
    const Json tables = Json::parse(content, nullptr, false);
    if (!tables.is_object()) throw std::invalid_argument{"this is not a JSON object"};
    return GemmaTokenizer{std::make_unique<const Tables>(tables)};
  } catch (const std::exception& problem) {
    throw Failure{Blame::group, errc::bad_checkpoint,
                  fmt::format("{}: {}; put Gemma 3's own tokenizer.json there", name, problem.what())};
  }
}

GemmaTokenizer::GemmaTokenizer(std::unique_ptr<const Tables> tables) : tables_{std::move(tables)} {}
GemmaTokenizer::GemmaTokenizer(GemmaTokenizer&&) noexcept = default;
GemmaTokenizer& GemmaTokenizer::operator=(GemmaTokenizer&&) noexcept = default;
GemmaTokenizer::~GemmaTokenizer() = default;

std::int32_t GemmaTokenizer::size() const { return tables_->size; }

std::vector<std::int32_t> GemmaTokenizer::encode(std::string_view text) const {
  text = without_outer_space(text);
  std::vector<std::int32_t> ids{tables_->bos};
  std::size_t plain_start = 0;
  for (std::size_t at = 0; at < text.size();) {
    const WholeTokens::Entry* const token = tables_->whole.starting(text.substr(at));
    if (!token) {
      ++at;
      continue;
    }
    tables_->merge(text.substr(plain_start, at - plain_start), ids);
    ids.push_back(token->second);
    plain_start = at += token->first.size();
  }
  tables_->merge(text.substr(plain_start), ids);
  return ids;
}

}  // namespace backlot
