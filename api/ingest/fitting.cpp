#include "api/ingest/fitting.hpp"

#include <algorithm>
#include <cmath>

#include "workers/media/image/resize.hpp"

namespace backlot {
namespace {

Image contain(const Image& image, Size size) {
  const double scale = std::min(1.0 * size.width / image.size.width, 1.0 * size.height / image.size.height);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * scale))); };
  return centred(stretch(image, {scaled(image.size.width), scaled(image.size.height)}), size, Margin::black);
}

Image fitted(const Image& image, Size size, Fit fit) {
  if (fit == Fit::contain) return contain(image, size);
  return fit == Fit::stretch ? stretch(image, size) : cover(image, size);
}

}  // namespace

Image fit_to_canvas(const Image& image, const ClipSpec& spec, Fit fit) {
  return centred(fitted(image, spec.size, fit), spec.canvas());
}

}  // namespace backlot
