#include <algorithm>

#include <fmt/core.h>

#include "scheduler/base/error.hpp"
#include "scheduler/models/family.hpp"
#include "scheduler/models/h3.hpp"
#include "scheduler/models/ltx2.hpp"
#include "scheduler/models/testcard.hpp"

namespace backlot {

std::span<const ModelFamily* const> model_families() {
  static const std::vector<const ModelFamily*> table{
      &h3::family(),
      &ltx2::family(),
      &testcard::family(),
  };
  return table;
}

const ModelFamily& family_named(std::string_view name) {
  for (const ModelFamily* family : model_families()) {
    if (name.empty() || family->name == name) return *family;
  }
  throw Failure{Blame::dependency, errc::newer_record,
                fmt::format("only a later release has the model family '{}'; upgrade this process", name)};
}

}  // namespace backlot
