# All that needs the CUDA toolkit. None of it includes ATen, so it compiles in seconds.

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${BACKLOT_NVCC} CACHE FILEPATH "" FORCE)
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90a-real;100a-real;80-virtual")  # The last is PTX, for any later GPU.
endif()
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)

# The wheel's own copies come first: a process has only one of each, and libtorch was built against these.
set(wheels ${TORCH_ROOT}/../nvidia)
find_library(NCCL_LIBRARY NAMES libnccl.so.2 HINTS ${wheels}/nccl/lib ${TORCH_ROOT}/lib REQUIRED)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${wheels}/nccl/include REQUIRED)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${wheels}/cudnn/lib ${TORCH_ROOT}/lib REQUIRED)
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${wheels}/cudnn/include REQUIRED)
string(REGEX MATCH "^[0-9]+" cuda_major ${CMAKE_CUDA_COMPILER_VERSION})
find_library(CUDART_LIBRARY NAMES libcudart.so.${cuda_major}
  HINTS ${wheels}/cu${cuda_major}/lib ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

add_library(backlot_hopper OBJECT attention_hopper.cu int8_attention_hopper.cu int8_heads_hopper.cu
                                  int8_product_hopper.cu side_product_hopper.cu swiglu_hopper.cu)
target_include_directories(backlot_hopper PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(backlot_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real POSITION_INDEPENDENT_CODE ON)

# Shared, so that the folders which link it need not enable the CUDA language.
add_library(backlot_cuda SHARED attention.cu cudnn_attention.cpp frames.cu heads.cu padding.cu rows.cu snake.cu
                                sums.cu tiles.cu voxels.cu
                                ${PROJECT_SOURCE_DIR}/workers/engine/cuda/nccl.cpp)
target_include_directories(backlot_cuda PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(backlot_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${CUDNN_INCLUDE_DIR}
                                                       ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_link_libraries(backlot_cuda PRIVATE backlot_hopper ${NCCL_LIBRARY} ${CUDNN_LIBRARY} ${CUDART_LIBRARY})
set_target_properties(backlot_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# For benchmarks alone.
find_library(CUPTI_LIBRARY NAMES libcupti.so.${cuda_major} HINTS ${wheels}/cu${cuda_major}/lib)
find_path(CUPTI_INCLUDE_DIR cupti.h HINTS ${wheels}/cu${cuda_major}/include)
if(CUPTI_LIBRARY AND CUPTI_INCLUDE_DIR)
  add_library(kernel_trace MODULE ${PROJECT_SOURCE_DIR}/ops/bench/kernel_trace.cpp)
  target_include_directories(kernel_trace SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CUPTI_INCLUDE_DIR})
  target_link_libraries(kernel_trace PRIVATE ${CUPTI_LIBRARY})
  set_target_properties(kernel_trace PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
