find_package(Catch2 REQUIRED)

# The code under test is optimised. Optimising the assertions would only slow the build.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# A suite that decodes a file or tries kernels looks for these beside itself.
set(decoders backlot-image backlot-media)
foreach(program ${decoders} backlot-rank)
  file(CREATE_LINK ../bin/${program} ${PROJECT_BINARY_DIR}/tests/${program} SYMBOLIC)
endforeach()

backlot_library(test_support support USES backlot::base Catch2::Catch2WithMain Threads::Threads)
target_compile_definitions(backlot_test_support PRIVATE BACKLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
backlot_library(test_redis support/redis USES backlot::test_support backlot::storage backlot::group)
# Not in a static library, from which the linker would leave out what nothing calls.
add_library(test_fence OBJECT support/fence/fence.cpp)

# backlot_suite(FOLDER USES target... [APART tag...]) builds a folder's cases as one program, such as api_request_test.
# The cases with a tag that is APART get a ctest entry of their own, so that they run beside the others or are skipped.
function(backlot_suite folder)
  cmake_parse_arguments(arg "" "" "USES;APART" ${ARGN})
  string(REPLACE "/" "_" program ${folder}_test)
  backlot_units(unit ${folder})
  add_executable(${program} ${unit} $<TARGET_OBJECTS:test_fence>)
  target_link_libraries(${program} PRIVATE backlot::test_support ${arg_USES})

  set(rest "~[.]")
  foreach(tag ${arg_APART})
    add_test(NAME ${folder}:${tag} COMMAND ${program} "[${tag}]${rest}")
    set_tests_properties(${folder}:${tag} PROPERTIES LABELS ${program} TIMEOUT 1200 SKIP_REGULAR_EXPRESSION "SKIPPED"
                                                     FAIL_REGULAR_EXPRESSION "FAILED")
    string(APPEND rest "~[${tag}]")
  endforeach()
  add_test(NAME ${folder} COMMAND ${program} "${rest}")
  set_tests_properties(${folder} PROPERTIES LABELS ${program} TIMEOUT 1200)
endfunction()

backlot_suite(scheduler USES backlot::models backlot::policy)
backlot_suite(storage USES backlot::test_redis backlot::api CURL::libcurl)
backlot_suite(simulation USES backlot::test_redis backlot::actors APART mutants)
backlot_suite(workers USES backlot::group backlot::media backlot::text PkgConfig::images PkgConfig::sentencepiece
              APART release)
backlot_suite(workers/contract USES backlot::backends)
backlot_suite(actors USES backlot::service)
backlot_suite(api USES backlot::api backlot::test_redis)
backlot_suite(api/request USES backlot::api)
backlot_suite(ops USES backlot::client APART release)
# The linker takes an inline function from the test, and the simulator would spend its time in unoptimised copies.
if(NOT BACKLOT_SANITIZE)
  foreach(target simulation_test backlot_test_redis backlot_test_support)
    target_compile_options(${target} PRIVATE -O2)
  endforeach()
endif()
set_tests_properties(simulation PROPERTIES COST 100)
add_dependencies(workers_test ${decoders} backlot-rank)
add_dependencies(actors_test backlot-rank)
add_dependencies(api_request_test ${decoders})

if(BACKLOT_ENGINE)
  backlot_library(test_ranks support/ranks USES backlot::test_support backlot::contract backlot::engine)
  backlot_suite(workers/engine USES backlot::test_ranks APART gpu)
  add_library(old_nvidia_kernels MODULE support/old_nvidia_kernels/version.cpp)
  add_library(faulty_nvidia_kernels MODULE support/faulty_nvidia_kernels/faults.cpp)
  target_include_directories(faulty_nvidia_kernels PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(old_nvidia_kernels faulty_nvidia_kernels
                        PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(workers_engine_test old_nvidia_kernels faulty_nvidia_kernels)
  backlot_suite(workers/models/h3 USES backlot::test_ranks backlot::h3 backlot::media backlot::text
                APART gpu release long tiled keyframes references)
  add_dependencies(workers_models_h3_test ${decoders})
  set_tests_properties(workers/models/h3:long workers/models/h3:tiled workers/models/h3 PROPERTIES COST 100)
endif()
if(BACKLOT_ENGINE AND BACKLOT_LTX2)
  backlot_suite(workers/models/ltx2 USES backlot::test_ranks backlot::ltx2 backlot::media backlot::text
                APART gpu release golden)
endif()

# The command beside a rank without the engine. Most end-to-end tests run this pair, which is ready half a second sooner.
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/null/bin/backlot DEPENDS backlot
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:backlot> ${PROJECT_BINARY_DIR}/null/bin/)
add_executable(null_rank ${PROJECT_SOURCE_DIR}/workers/rank/main.cpp ${PROJECT_SOURCE_DIR}/workers/rank/backends.cpp)
target_link_libraries(null_rank PRIVATE backlot::rank backlot::null)
set_target_properties(null_rank PROPERTIES OUTPUT_NAME backlot-rank RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/null/bin)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/null/bin)
foreach(decoder ${decoders})
  file(CREATE_LINK ../../bin/${decoder} ${PROJECT_BINARY_DIR}/null/bin/${decoder} SYMBOLIC)
endforeach()
file(CREATE_LINK ../share ${PROJECT_BINARY_DIR}/null/share SYMBOLIC)

add_custom_target(programs ALL DEPENDS backlot-audit backlot-stand-ins null_rank ${PROJECT_BINARY_DIR}/null/bin/backlot)

add_subdirectory(fuzz)
