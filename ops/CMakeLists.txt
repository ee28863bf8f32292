backlot_library(client backlot/client backlot/batch backlot/film backlot/videos
  USES backlot::media backlot::models backlot::request
  PRIVATE CURL::libcurl PkgConfig::utf8proc csv tomlplusplus)
backlot_library(service backlot/service backlot/doctor USES backlot::api)
backlot_library(cli backlot/cli USES backlot::client backlot::service PRIVATE cli11 tomlplusplus)
target_compile_definitions(backlot_cli PRIVATE BACKLOT_VERSION="${PROJECT_VERSION}")

# The revision is looked up again when HEAD has moved or any other code has been compiled, and only then.
set(BACKLOT_SOURCE_REVISION "" CACHE STRING "The source's revision, for a tree that git does not know")
get_property(libraries GLOBAL PROPERTY BACKLOT_LIBRARIES)
execute_process(COMMAND git rev-parse --path-format=absolute --git-path logs/HEAD
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE reflog OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${reflog}")
  set(reflog "")
endif()
set(revision_file ${CMAKE_CURRENT_BINARY_DIR}/revision.cpp)
add_custom_command(OUTPUT ${revision_file}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DREVISION=${BACKLOT_SOURCE_REVISION} -DOUTPUT=${revision_file}
          -P ${PROJECT_SOURCE_DIR}/ops/dev/cmake/revision.cmake
  DEPENDS ${reflog} ${libraries}
  VERBATIM)

add_executable(backlot ${revision_file})
target_link_libraries(backlot PRIVATE allocator backlot::cli)
add_dependencies(backlot backlot-image backlot-media backlot-rank)

# The command finds the bundled checkpoint and the scripts beside itself, as it would when installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/backlot)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/ops/models ${PROJECT_BINARY_DIR}/share/backlot/models SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/ops ${PROJECT_BINARY_DIR}/share/backlot/ops SYMBOLIC)

add_executable(backlot-audit bench/audit.cpp)
target_link_libraries(backlot-audit PRIVATE backlot::storage)

backlot_units(stand_ins bench/stand_ins)
add_executable(backlot-stand-ins ${stand_ins})
target_link_libraries(backlot-stand-ins PRIVATE allocator backlot::storage)
