#include "api/metrics/exposition.hpp"

#include <cmath>

#include <fmt/core.h>

#include "scheduler/base/printable.hpp"

namespace backlot {

Histogram::Histogram(const std::vector<double>& bounds) : buckets{{INFINITY, 0}} {
  for (const double bound : bounds) buckets[bound] = 0;
}

void Histogram::add(double value) {
  ++buckets.lower_bound(value)->second;
  sum += value;
}

Exposition& Exposition::begin(std::string_view name, std::string_view type, std::string_view help) {
  family_ = fmt::format("backlot_{}", name);
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family_, help, type);
  return *this;
}

void Exposition::sample(const Histogram& histogram, const Labels& labels) {
  double count = 0;
  for (const auto& [bound, within] : histogram.buckets) {
    Labels bounded = labels;
    bounded.emplace_back("le", std::isinf(bound) ? "+Inf" : fmt::format("{}", bound));
    line("_bucket", bounded, count += within);
  }
  line("_sum", labels, histogram.sum);
  line("_count", labels, count);
}

void Exposition::samples(const char* label, const std::map<std::string, double>& values) {
  for (const auto& [name, value] : values) sample(value, {{label, name}});
}

void Exposition::line(std::string_view suffix, const Labels& labels, double value) {
  std::string pairs;
  for (const auto& [name, text] : labels)
    pairs += fmt::format("{}{}={}", pairs.empty() ? "{" : ",", name, in_quotes(text));
  text_ += fmt::format("{}{}{}{} {}\n", family_, suffix, pairs, pairs.empty() ? "" : "}", value);
}

}  // namespace backlot
