#pragma once

namespace backlot::tensor {

/// `backlot-rank trial`: the child of a Referee.
[[noreturn]] void trial_main(int gpu, bool own_kernels);

}  // namespace backlot::tensor
