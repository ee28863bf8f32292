backlot_library(contract contract USES backlot::models)
backlot_library(group group USES backlot::contract Threads::Threads)
backlot_library(text text USES backlot::base PRIVATE PkgConfig::pcre2 PkgConfig::sentencepiece PkgConfig::utf8proc)

backlot_library(ffmpeg media USES backlot::base PkgConfig::ffmpeg)
backlot_library(media media/image media/recording media/video media/video/assembly
  APART media/image/resize.cpp
  USES backlot::job
  PRIVATE backlot::ffmpeg backlot::group PkgConfig::images PkgConfig::lcms)
# A fused multiply-add would change the last bit of a weight.
set_source_files_properties(media/image/resize.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

backlot_units(decoders media/image/decoders)
add_executable(backlot-image ${decoders})
target_link_libraries(backlot-image PRIVATE backlot::ffmpeg backlot::media PkgConfig::more_images)
backlot_units(decoder media/recording/decoder)
add_executable(backlot-media ${decoder})
target_link_libraries(backlot-media PRIVATE backlot::ffmpeg backlot::media)
foreach(program backlot-image backlot-media)
  target_compile_definitions(${program} PRIVATE BACKLOT_SANITIZE=$<BOOL:${BACKLOT_SANITIZE}>)
endforeach()

backlot_library(null models/null USES backlot::contract)
backlot_library(backends APART rank/backends.cpp USES backlot::contract PRIVATE backlot::null)
backlot_library(rank rank EXCEPT rank/backends.cpp rank/main.cpp USES backlot::group PRIVATE ${CMAKE_DL_LIBS})
add_executable(backlot-rank rank/main.cpp)
target_link_libraries(backlot-rank PRIVATE backlot::rank backlot::backends)

if(NOT BACKLOT_ENGINE)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/ops/dev/cmake/libtorch.cmake)
backlot_library(engine tensor engine engine/trials
  APART tensor/cpu_kernels.cpp
  USES backlot::contract libtorch
  PRIVATE backlot::group OpenSSL::Crypto ${CMAKE_DL_LIBS})
set_source_files_properties(tensor/cpu_kernels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-trapping-math")
target_compile_definitions(backlot_engine PRIVATE BACKLOT_CUDA=$<BOOL:${BACKLOT_CUDA}>)
if(BACKLOT_CUDA)
  add_subdirectory(tensor/cuda)
  target_link_libraries(backlot_engine PRIVATE backlot_cuda)
endif()

backlot_library(h3 models/h3 USES backlot::contract PRIVATE backlot::engine backlot::text cli11)
target_link_libraries(backlot_backends PRIVATE backlot::h3)
target_compile_definitions(backlot_backends PUBLIC BACKLOT_WITH_H3)

if(BACKLOT_LTX2)
  backlot_library(ltx2 models/ltx2 USES backlot::contract PRIVATE backlot::engine backlot::text cli11)
  target_link_libraries(backlot_backends PRIVATE backlot::ltx2)
  target_compile_definitions(backlot_backends PUBLIC BACKLOT_WITH_LTX2)
endif()
