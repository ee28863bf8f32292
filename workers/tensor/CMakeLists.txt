include(libtorch.cmake)

backlot_library(tensor
  SOURCES cpu_kernels.cpp device.cpp float8.cpp gpus.cpp group.cpp hub.cpp kernel_check.cpp layers.cpp merge.cpp mesh.cpp
          noise.cpp ops.cpp plain.cpp safetensors.cpp sparse.cpp stitch.cpp weights.cpp
  USES backlot::scheduler libtorch
  PRIVATE OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_source_files_properties(cpu_kernels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-trapping-math")

if(BACKLOT_CUDA)
  add_subdirectory(cuda)
  target_link_libraries(backlot_tensor PRIVATE backlot_cuda)
endif()
target_compile_definitions(backlot_tensor PRIVATE BACKLOT_CUDA=$<BOOL:${BACKLOT_CUDA}>)
