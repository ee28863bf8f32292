#include "workers/engine/trials/trial_main.hpp"

#include "workers/engine/guards.hpp"
#include "workers/engine/trials/course.hpp"
#include "workers/engine/trials/referee.hpp"

namespace backlot::tensor {

void trial_main(int gpu, bool own_kernels) {
  serve_trials([&](const Contest& contest) -> Judge {
    const auto course = with_failures([&] {
      const at::Device device = open_device(gpu, 1);
      use_kernels({.own_kernels = own_kernels});
      auto made = std::make_shared<Course>(contest, device);
      trim_gpu_memory(device);  // Libraries allocate for themselves.
      return made;
    });
    return [course](Kernel kernel) { return with_failures([&] { return course->judge(kernel); }); };
  });
}

}  // namespace backlot::tensor
