#pragma once

#include <string_view>

namespace backlot::tensor {

struct Adapter;

/// The one file that an adapter's name on the hub stands for, unless a revision is asked for.
struct Pin {
  std::string_view name;  ///< "owner/name/path"
  std::string_view commit;
  std::string_view sha256;
};

/// Makes `adapter.sha256` throw a Failure unless it is the pin's. A load hashes the file anyway, beside its other work,
/// and cannot finish without the result.
void hold_to(const Pin& pin, Adapter& adapter);

}  // namespace backlot::tensor
