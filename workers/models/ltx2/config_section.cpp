#include "workers/models/ltx2/config_section.hpp"

#include <cmath>

#include <fmt/core.h>

#include "workers/engine/safetensors.hpp"

namespace backlot::ltx2::configs {

Section::Section(const std::filesystem::path& file, Layout layout) : file_{file}, layout_{layout} {
  if (!std::filesystem::exists(file)) tensor::throw_bad_file(file, "the file is missing; fetch the checkpoint again");
  settings_ = tensor::read_json(file);
}

Section::Section(std::filesystem::path file, Layout layout, Json settings)
    : file_{std::move(file)}, layout_{layout}, settings_(std::move(settings)) {}

Section Section::operator/(const std::string& key) const {
  Section inner{file_, layout_, value(key, Json::object())};
  require(inner.settings_.is_object(), key, "must be an object");
  inner.prefix_ = prefix_ + key + "/";
  return inner;
}

bool Section::is_null(const std::string& key) const { return settings_.contains(key) && !has(key); }

Json Section::value(const std::string& key, const Json& otherwise) const {
  const Json::json_pointer pointer{"/" + key};
  return settings_.contains(pointer) && !settings_.at(pointer).is_null() ? settings_.at(pointer) : otherwise;
}

bool Section::flag(const std::string& key, bool otherwise) const {
  const Json stated = value(key, otherwise);
  require(stated.is_boolean(), key, "must be true or false");
  return stated;
}

double Section::number(const std::string& key, double otherwise) const {
  const Json stated = value(key, otherwise);
  require(stated.is_number() && stated > 0, key, "must be a positive number");
  return stated;
}

double Section::number_at(const std::string& key, std::size_t index, double otherwise) const {
  const std::string entry = fmt::format("{}/{}", key, index);
  require(!has(key) || has(entry), key, fmt::format("must be a list of {} or more", index + 1));
  return number(entry, otherwise);
}

std::int64_t Section::whole(const std::string& key, const Json& value, std::int64_t least) const {
  const double number = value.is_number() ? value.get<double>() : -1;
  require(number >= least && number <= largest_size && number == std::floor(number), key,
          fmt::format("has {} in place of a whole number from {} to {}", to_text(value), least, largest_size));
  return static_cast<std::int64_t>(number);
}

std::int64_t Section::size(const std::string& key, std::int64_t otherwise) const {
  return whole(key, value(key, otherwise), 1);
}

int Section::count(const std::string& key, int otherwise) const {
  return static_cast<int>(whole(key, value(key, otherwise), 0));
}

Section::Sizes Section::sizes(const std::string& key, const Sizes& otherwise, std::int64_t least) const {
  Sizes sizes;
  for (const Json& entry : list(key, otherwise, 1)) sizes.push_back(whole(key, entry, least));
  return sizes;
}

Json Section::list(const std::string& key, const Json& otherwise, std::size_t length) const {
  Json stated = value(key, otherwise);
  if (stated.is_primitive()) stated = Json::array_t(length, stated);
  require(stated.is_array() && stated.size() >= length, key, fmt::format("must be a list of {} or more", length));
  return stated;
}

void Section::expect(const std::string& key, const Json& wanted, const Json& otherwise) const {
  const Json stated = value(key, otherwise);
  require(stated == wanted, key,
          fmt::format("is {}{}, but this engine runs only checkpoints with {}", to_text(stated),
                      has(key) ? "" : " when left out", to_text(wanted)));
}

void Section::match(const std::string& key, std::int64_t otherwise, std::int64_t wanted,
                    std::string_view source) const {
  const std::int64_t stated = size(key, otherwise);
  require(stated == wanted, key,
          fmt::format("is {}, but {} is {}; take all parts from one checkpoint", stated, source, wanted));
}

void Section::require(bool holds, const std::string& key, std::string_view otherwise) const {
  if (!holds) tensor::throw_bad_file(file_, fmt::format("'{}{}' {}", prefix_, key, otherwise));
}

}  // namespace backlot::ltx2::configs
