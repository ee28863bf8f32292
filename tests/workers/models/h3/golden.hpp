#pragma once

#include <map>
#include <string>

#include "scheduler/job/clip.hpp"
#include "workers/models/h3/model.hpp"

namespace backlot::test {

/// Tensors under the names of the golden files.
using Stages = std::map<std::string, Tensor>;

/// A request to the small checkpoint, and what the reference computed at each stage.
class Golden {
public:
  explicit Golden(const std::string& name);

  const ClipSpec& spec() const { return spec_; }
  InputBytes inputs() const { return inputs_; }
  Tensor operator[](const std::string& stage) const { return tensor::view_of(file_.at(stage), stage); }

  /// Runs the request from its prompt and its media files on. Only rank 0 gets the stages of the pictures.
  Stages run(h3::Model& model) const;

  /// The files hold only every so many entries of a large tensor.
  Tensor thinned(const std::string& stage, Tensor whole) const;

  /// Checks every stage in the file against its limit for "float32" or "bfloat16".
  void check(const Stages& stages, const std::string& precision) const;
  double limit(const std::string& precision, const std::string& stage) const;

private:
  void add_reference(const std::filesystem::path& file);

  std::filesystem::path stem_;
  tensor::SafetensorsFile file_;
  ClipSpec spec_;
  std::vector<std::uint8_t> inputs_;
  std::map<std::string, std::vector<std::int64_t>> shapes_;
  std::map<std::string, std::vector<std::int64_t>> steps_;
};

double tolerance(const std::string& table, const std::string& stage);

/// On rank 0, [frame, y, x, RGB] in [0, 1].
Tensor decode_to_rgb(const h3::VideoDecoder& decoder, const tensor::Group& group, const Tensor& latents);

}  // namespace backlot::test
