# Finds libtorch, and decides whether our own CUDA kernels and NCCL are built.

set(TORCH_ROOT "$ENV{TORCH_ROOT}" CACHE PATH "libtorch 2.11, or the torch folder of its wheel")
if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "TORCH_ROOT='${TORCH_ROOT}' has no lib/libtorch_cpu.so. Build with ops/run, which installs it, "
                      "or set TORCH_ROOT, or pass -DBACKLOT_ENGINE=OFF.")
endif()

# Only its own headers: beside them lies another version of fmt, which would hide the system's.
set(torch_headers ${PROJECT_BINARY_DIR}/libtorch)
file(MAKE_DIRECTORY ${torch_headers})
foreach(folder ATen c10 torch)
  file(CREATE_LINK ${TORCH_ROOT}/include/${folder} ${torch_headers}/${folder} SYMBOLIC)
endforeach()

# libtorch_cuda is not linked: it doubles a process's start, so only a rank that is given a GPU loads it (gpus.cpp).
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE ${torch_headers})
target_compile_definitions(libtorch INTERFACE AT_PER_OPERATOR_HEADERS)
target_link_libraries(libtorch INTERFACE ${TORCH_ROOT}/lib/libtorch_cpu.so ${TORCH_ROOT}/lib/libc10.so)

find_program(BACKLOT_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
set(cuda_possible OFF)
if(BACKLOT_NVCC AND EXISTS "${TORCH_ROOT}/lib/libtorch_cuda.so")
  execute_process(COMMAND ${BACKLOT_NVCC} --list-gpu-code OUTPUT_VARIABLE gpu_codes ERROR_QUIET)
  if(gpu_codes MATCHES "sm_100")
    set(cuda_possible ON)
  else()
    message(WARNING "${BACKLOT_NVCC} is older than CUDA 12.8, so the CUDA kernels and NCCL are left out.")
  endif()
endif()
option(BACKLOT_CUDA "Build the CUDA kernels and the NCCL transport, which need nvcc" ${cuda_possible})
