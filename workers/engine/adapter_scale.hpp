#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "workers/engine/adapter_file.hpp"

namespace backlot::tensor {

/// What the product of each pair of factors is multiplied by. It is alpha / rank, and files state alpha in many places.
class AdapterScale {
public:
  /// `chosen` is the operator's alpha, which overrides all that the file says. The file must outlive this.
  AdapterScale(const AdapterFile& file, std::optional<double> chosen);

  /// For the pair whose first factor is `key`, with its own alpha if it has one. Throws a Failure if the file
  /// contradicts itself, or lacks an alpha that it is known to need.
  double of(const std::string& key, std::int64_t rank, std::optional<double> own);

  /// For the operator, if of() had to take a rank for an alpha.
  std::optional<std::string> warning() const;

private:
  struct Stated {
    std::string place;            ///< The key, and where it is.
    std::optional<double> value;  ///< Nothing if it is no positive number.
  };
  /// An entry of PEFT's rank_pattern or alpha_pattern.
  struct Pattern {
    std::function<bool(const std::string& module)> matches;
    Stated stated;
  };
  /// All that is said of the ranks, or of the alphas.
  struct Claims {
    std::vector<Stated> general;
    std::vector<Pattern> patterns;
  };

  void read_peft(const nlohmann::json& settings, const std::string& place);
  void read_header();
  std::vector<Stated> claims_about(const Claims& claims, const std::string& key) const;
  [[noreturn]] void refuse(std::string_view why) const;

  const AdapterFile* file_;
  std::optional<double> chosen_;
  Claims ranks_;
  Claims alphas_;
  bool by_root_of_rank_ = false;
  bool needs_none_ = false;  ///< The factors are already scaled.
  std::optional<std::int64_t> assumed_;
};

}  // namespace backlot::tensor
