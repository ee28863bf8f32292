#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/base/json.hpp"
#include "scheduler/job/request.hpp"

namespace backlot::request {

/// Null, an empty string, or a list or object of nothing else: what clients send for a field that they leave out.
bool is_absent(const Json& value);

/// A finite number with nothing but spaces around it.
std::optional<double> parse_number(std::string_view text);

/// One named value. Each reading takes any spelling of its type, and refuses the rest as "invalid_value".
struct Field {
  std::string name;
  Json value;

  const std::string& text() const;
  /// Trimmed and in lower case.
  std::string word() const;
  double number() const;
  /// These two are exact over all 64 bits.
  std::optional<std::int64_t> as_integer() const;
  std::optional<std::uint64_t> as_unsigned() const;
  std::int64_t integer() const;
  std::optional<bool> as_boolean() const;
  /// Nothing unless the value is an uploaded file of UTF-8 text.
  std::optional<std::string> file_text() const;
  /// The same field, with an uploaded file read as UTF-8. It is for a field that cannot hold bytes, so that
  /// `-F prompt=@prompt.txt` and JSON in a Blob mean what they seem to.
  Field as_text() &&;

  /// The list or object that the value is, or that it holds as JSON text.
  Json structure() const;
  /// The same field, with any JSON text replaced by what it holds. Other text, such as a URL, stays.
  Field unwrapped() &&;

  /// "<name> must be <expected>, not <the value>".
  [[noreturn]] void reject(std::string_view expected) const;
};

/// Removes a field of an object, and reads any JSON that it holds as text. Null if there is none.
Json take_out(Json& object, const char* name);

/// A request's fields under one set of names, and the warnings about them. The members of `nvext`, `extra_params` and
/// `extra_body` are lifted to the top, where they win, and those of `target` are named `target.<member>`.
class Fields {
public:
  explicit Fields(Json root);

  /// Whether the request had the name at all, even with nothing in it.
  bool mentions(std::string_view name) const { return values_.contains(name); }

  /// Whether it is there as a list of nothing, which says "none" where an empty value says nothing.
  bool is_empty_list(std::string_view name) const;
  /// Of the fields that have not been taken.
  std::vector<std::string> names() const;
  const Json& peek(const std::string& name) const { return values_.at(name); }
  /// The values that gave way to a nested one of the same name.
  const std::vector<Field>& overridden() const { return overridden_; }

  /// Removes a field that holds one value, which is no file. Nothing if it is absent.
  std::optional<Field> take(std::string_view name);
  /// Removes a field that may hold a list.
  std::optional<Field> take_all(std::string_view name);
  /// The same, unwrapped.
  std::optional<Field> take_loose(std::string_view name);

  /// The same, for a field that is no file itself, though it may hold some.
  std::optional<Field> take_structure(std::string_view name);

  /// Sets a field that was found inside `source`.
  void put(const std::string& name, Json value, std::string_view source);
  /// Makes fields of the members that were not read from an object, so that they are refused or reported like any
  /// other.
  void put_members(const Field& object);

  /// Takes several names for one thing. The first that is present wins, and one that would `read` otherwise is
  /// reported.
  template <class Read>
  std::optional<Field> take_first(std::initializer_list<std::string_view> names, Read read) {
    std::optional<Field> winner;
    for (const std::string_view name : names) {
      std::optional<Field> field = take(name);
      if (!field) continue;
      if (!winner) {
        winner = std::move(field);
      } else if (read(*field) != read(*winner)) {
        warn_overridden(name, winner->name);
      }
    }
    return winner;
  }

  void warn(std::string code, std::string_view param, std::string message);
  void warn_overridden(std::string_view loser, std::string_view winner);

  /// The warnings, with one more for each field that was never taken.
  std::vector<Warning> finish() &&;

private:
  void lift(Field group, std::string_view prefix, int depth);
  std::string suggestion_for(std::string_view name) const;

  std::map<std::string, Json, std::less<>> values_;
  std::vector<Field> overridden_;
  std::vector<std::string> known_;
  std::vector<Warning> warnings_;
};

}  // namespace backlot::request
