#include "storage/objects/aws/config_files.hpp"

#include <cstring>
#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "storage/objects/aws/credentials.hpp"

namespace backlot::aws {
namespace {

constexpr const char* blanks = " \t\r";

std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(blanks) + 1);
  return text.erase(0, text.find_first_not_of(blanks));
}

/// The config file says [profile NAME], except for the default one. The credentials file says [NAME].
std::string section_name(const std::string& heading, bool has_only_profiles) {
  if (has_only_profiles || heading == "default") return "profile " + heading;
  const std::size_t gap = std::min(heading.find_first_of(blanks), heading.size());
  return heading.substr(0, gap) + ' ' + trimmed(heading.substr(gap));
}

void read_sections(const std::string& path, bool has_only_profiles, std::map<std::string, Section>& sections) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return;
  std::ifstream file{path};
  if (!file) refuse_setting(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  Section* section = nullptr;
  std::string parent;  // A key with no value, and how far it is indented.
  std::size_t parent_indent = 0;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    const std::size_t indent = line.find_first_not_of(blanks);
    if (indent == std::string::npos || line[indent] == '#' || line[indent] == ';') continue;
    if (const std::size_t end = line.find(']'); line[indent] == '[' && end != std::string::npos) {
      section = &sections[section_name(trimmed(line.substr(indent + 1, end - indent - 1)), has_only_profiles)];
      parent.clear();
      continue;
    }
    const std::size_t equals = line.find('=');
    if (!section || equals == std::string::npos) {
      refuse_setting(fmt::format("line {} of {} should be a [section], or a key = value in one", number, path));
    }
    std::string key = trimmed(line.substr(0, equals));
    for (char& letter : key) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const std::string value = trimmed(line.substr(equals + 1));
    if (!parent.empty() && indent > parent_indent) {
      section->set(fmt::format("{}.{}", parent, key), value);
      continue;
    }
    section->set(key, value);
    parent = value.empty() ? key : "";
    parent_indent = indent;
  }
}

}  // namespace

std::string Section::operator[](const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::map<std::string, Section> ConfigFiles::read() const {
  std::map<std::string, Section> sections;
  read_sections(config, false, sections);
  read_sections(credentials, true, sections);
  return sections;
}

}  // namespace backlot::aws
