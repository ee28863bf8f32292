cmake_minimum_required(VERSION 3.25)
project(backlot VERSION 0.1.0 LANGUAGES CXX)

include(ops/dev/cmake/toolchain.cmake)
include(ops/dev/cmake/targets.cmake)
include(ops/dev/cmake/packages.cmake)

add_subdirectory(scheduler)
add_subdirectory(storage)
add_subdirectory(workers)
add_subdirectory(actors)
add_subdirectory(api)
add_subdirectory(ops)

include(ops/dev/cmake/install.cmake)

if(BACKLOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
