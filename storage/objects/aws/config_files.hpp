#pragma once

#include <map>
#include <string>

namespace backlot::aws {

/// A section's settings. One that is indented under another is named like "s3.addressing_style".
class Section {
public:
  /// Empty if it is not set.
  std::string operator[](const std::string& key) const;
  void set(const std::string& key, std::string value) { values_[key] = std::move(value); }

private:
  std::map<std::string, std::string> values_;
};

/// ~/.aws/config and ~/.aws/credentials. Either may be missing.
struct ConfigFiles {
  std::string config;
  std::string credentials;

  /// Both as they are now, by names such as "profile default" and "services local". Throws "invalid_option".
  std::map<std::string, Section> read() const;
};

}  // namespace backlot::aws
