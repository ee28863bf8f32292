#include "workers/tensor/noise.hpp"

#include <future>
#include <vector>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>

namespace backlot::tensor {
namespace {

/// ATen takes one random word for each value and transforms them in sixteens, so a draw can be cut at any multiple of
/// 16, and skipping a piece is far quicker than drawing it.
constexpr std::int64_t piece_values = 1 << 19;

void skip_piece(const at::Generator& generator) {
  auto* const state = generator.get<at::CPUGeneratorImpl>();
  at::mt19937 engine = state->engine();
  for (std::int64_t word = 0; word < piece_values; ++word) engine();
  state->set_engine(engine);
}

void fill(const Tensor& values, const at::Generator& generator) { values.normal_(0, 1, generator); }

}  // namespace

Tensor draw_normal(at::IntArrayRef shape, const at::Generator& generator) {
  Tensor noise = at::empty(shape);
  Tensor rest = noise.view(-1);
  std::vector<std::future<void>> pieces;
  for (; rest.numel() >= piece_values + piece_values / 2; rest = rest.slice(0, piece_values)) {
    pieces.push_back(std::async(std::launch::async, fill, rest.slice(0, 0, piece_values), generator.clone()));
    skip_piece(generator);
  }
  fill(rest, generator);
  for (std::future<void>& piece : pieces) piece.get();
  return noise;
}

}  // namespace backlot::tensor
