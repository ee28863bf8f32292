#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "scheduler/base/json.hpp"

namespace backlot::ltx2::configs {

/// Lightricks' and FastVideo's layouts share most of their keys, which are called the original ones.
enum class Layout { diffusers, lightricks, fastvideo };

/// One object of a config. Unlike H3's, these leave out what their classes have as defaults, so each reader is told the
/// default. Null counts as left out. Each Failure names the file and the key.
class Section {
public:
  using Sizes = std::vector<std::int64_t>;
  static constexpr std::int64_t largest_size = 1 << 20;  ///< The product of three fits.

  Section(const std::filesystem::path& file, Layout layout);
  /// For settings that lie in a safetensors file's header.
  Section(std::filesystem::path file, Layout layout, Json settings);

  /// The object under `key`, which is empty if it is left out.
  Section operator/(const std::string& key) const;

  const std::filesystem::path& file() const { return file_; }
  Layout layout() const { return layout_; }
  bool original() const { return layout_ != Layout::diffusers; }
  std::string key(const char* diffusers, const char* original) const { return this->original() ? original : diffusers; }

  /// A key may be a path, such as "blocks/2/num_layers".
  bool has(const std::string& key) const { return !value(key).is_null(); }
  /// For the few keys whose null means "none", and not the default.
  bool is_null(const std::string& key) const;
  Json value(const std::string& key, const Json& otherwise = {}) const;

  bool flag(const std::string& key, bool otherwise) const;
  double number(const std::string& key, double otherwise) const;
  /// An entry of a list.
  double number_at(const std::string& key, std::size_t index, double otherwise) const;
  std::int64_t size(const std::string& key, std::int64_t otherwise) const;
  /// Of layers, which may be 0.
  int count(const std::string& key, int otherwise) const;
  Sizes sizes(const std::string& key, const Sizes& otherwise, std::int64_t least = 1) const;
  /// At least `length` entries. A single value stands for all of them.
  Json list(const std::string& key, const Json& otherwise, std::size_t length) const;

  /// For what the engine has built in, where that is also the default.
  void expect(const std::string& key, const Json& wanted) const { expect(key, wanted, wanted); }
  void expect(const std::string& key, const Json& wanted, const Json& otherwise) const;
  /// For a size that follows from others. `source` says from which.
  void match(const std::string& key, std::int64_t otherwise, std::int64_t wanted, std::string_view source) const;
  void require(bool holds, const std::string& key, std::string_view otherwise) const;

private:
  std::int64_t whole(const std::string& key, const Json& value, std::int64_t least) const;

  std::filesystem::path file_;
  Layout layout_;
  Json settings_;
  std::string prefix_;
};

}  // namespace backlot::ltx2::configs
