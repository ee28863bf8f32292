#include "ops/backlot/doctor/kernels.hpp"

#include <sstream>

namespace backlot::doctor {

Findings examine_kernels(const std::map<std::string, std::string>& facts) {
  constexpr std::string_view prefix = "kernel_";
  Findings findings;
  for (const auto& [name, fact] : facts) {
    if (name == "kernel_warning") {
      std::ranges::move(warnings_in("kernels", fact), std::back_inserter(findings));
    } else if (name.starts_with(prefix)) {
      findings.push_back({"kernels", Health::ok, name.substr(prefix.size()) + ": " + fact});
    }
  }
  return findings;
}

Findings warnings_in(const std::string& check, const std::string& lines) {
  Findings findings;
  std::istringstream text{lines};
  for (std::string line; std::getline(text, line);) {
    const std::size_t end = line.rfind("; ");
    findings.push_back({check, Health::warning, line.substr(0, end), line.substr(end + 2)});
  }
  return findings;
}

}  // namespace backlot::doctor
