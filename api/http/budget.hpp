#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace backlot::http {

/// Something scarce that requests hold for a while. A tenant may have three quarters of what the others leave, so there
/// is some for the next to come. All who show no key count as one, and may have an eighth. Any thread may use it.
class Budget {
public:
  explicit Budget(std::int64_t total) : total_{total} {}

  /// One request's part, which begins as nothing.
  class Share {
  public:
    Share(Budget& budget, std::string tenant) : budget_{budget}, tenant_{std::move(tenant)} {}
    Share(Share&& other) noexcept;
    ~Share() { resize(0); }

    /// False, and nothing changes, if the tenant may not have that much more.
    bool resize(std::int64_t amount);

  private:
    Budget& budget_;
    std::string tenant_;
    std::int64_t amount_ = 0;
  };

private:
  const std::int64_t total_;
  std::mutex mutex_;
  std::int64_t used_ = 0;
  std::map<std::string, std::int64_t> by_tenant_;
};

}  // namespace backlot::http
