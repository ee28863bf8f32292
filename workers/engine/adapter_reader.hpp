#pragma once

#include "workers/engine/adapter_scale.hpp"
#include "workers/engine/merge.hpp"

namespace backlot::tensor {

/// The transformer that an adapter is read for. A file may use the engine's names or those of the original layout.
struct AdapterTarget {
  using Shape = std::vector<std::int64_t>;
  using Name = const std::string&;

  std::map<std::string, Shape> parameters;
  /// The tensor that holds a parameter in the original layout, its shape, and the parameter's rows of it. The flag says
  /// that the key is DiffSynth's.
  std::function<std::string(Name)> original_name;
  std::function<Shape(Name, Shape)> original_shape = [](Name, Shape shape) { return shape; };
  std::function<Tensor(Name, const Tensor&, bool)> own_rows = [](Name, const Tensor& rows, bool) { return rows; };
  /// Why the model cannot take a key, to follow its name. Empty if there is no reason but the general ones.
  std::function<std::string_view(Name)> objection = [](Name) { return ""; };
};

inline constexpr std::string_view matches_no_parameter = "matches no parameter of this model's transformer";

/// Works out what an adapter, in any of the forms that docs/model.md lists, does to the transformer. Throws a Failure
/// that names the file and the key unless every key fits.
Adapter read_adapter(const AdapterFile& file, AdapterScale& scale, double strength, const AdapterTarget& target);

}  // namespace backlot::tensor
