#include "workers/tensor/kernel_choice.hpp"

namespace backlot::tensor {
namespace {

KernelChoice& current_choice() {
  static KernelChoice choice = KernelChoice::built_in();
  return choice;
}

}  // namespace

KernelChoice KernelChoice::built_in() {
  using enum Kernel;
  return {{{Operation::attention, {hopper, cudnn_ragged, cudnn, flash}},
           {Operation::decoder_attention, {hopper, cudnn, flash}},
           {Operation::sparse_attention, {hopper, portable}},
           {Operation::int8_attention, {hopper}},
           {Operation::swiglu_product, {hopper, cublas}},
           {Operation::fp8_product, {row_scales, cublas}},
           {Operation::int8_product, {hopper, cublas}},
           {Operation::side_product, {hopper, cublas}}}};
}

void use_kernels(KernelChoice choice) { current_choice() = std::move(choice); }

const KernelChoice& kernels_in_use() { return current_choice(); }

const std::vector<Kernel>& kernels_for(Operation operation) {
  static const std::vector<Kernel> none;
  const auto& ranked = current_choice().ranked;
  const auto found = ranked.find(operation);
  return found == ranked.end() ? none : found->second;
}

bool comes_first(Operation operation, Kernel kernel) {
  const std::vector<Kernel>& ranked = kernels_for(operation);
  return !ranked.empty() && ranked.front() == kernel;
}

}  // namespace backlot::tensor
