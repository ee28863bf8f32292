#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace backlot::test {

/// Sets an environment variable, and puts it back.
class ScopedVariable {
public:
  ScopedVariable(const char* name, const std::string& value) : name_{name} {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

private:
  const char* name_;
  std::optional<std::string> old_;
};

}  // namespace backlot::test
