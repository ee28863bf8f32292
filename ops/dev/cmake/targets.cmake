# The helpers that declare what is built.

# backlot_units(OUTPUT folder... [EXCEPT file...]) makes one translation unit of each folder's .cpp files.
# Most of a file's time goes on the templates of libraries, which a unit instantiates once: it builds three times as
# fast. CMake's own unity build would write the checkout's path into the unit, and ccache would miss in the next clone.
function(backlot_units output)
  cmake_parse_arguments(arg "" "" "EXCEPT" ${ARGN})
  set(units "")
  foreach(folder ${arg_UNPARSED_ARGUMENTS})
    get_filename_component(folder ${folder} ABSOLUTE)
    file(GLOB sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${folder}/*.cpp)
    foreach(file ${arg_EXCEPT})
      file(RELATIVE_PATH file ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${file})
      list(REMOVE_ITEM sources ${file})
    endforeach()
    list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
    string(JOIN "" content ${sources})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${folder})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/units/${name}.cpp CONTENT "${content}")
    list(APPEND units ${PROJECT_BINARY_DIR}/units/${name}.cpp)
  endforeach()
  set(${output} ${units} PARENT_SCOPE)
endfunction()

# backlot_library(NAME folder... [APART file...] [EXCEPT file...] [USES target...] [PRIVATE target...]) declares
# backlot::NAME. A file that is APART is compiled by itself, so it may have options of its own.
function(backlot_library name)
  cmake_parse_arguments(arg "" "" "APART;EXCEPT;USES;PRIVATE" ${ARGN})
  backlot_units(units ${arg_UNPARSED_ARGUMENTS} EXCEPT ${arg_APART} ${arg_EXCEPT})
  add_library(backlot_${name} STATIC ${units} ${arg_APART})
  add_library(backlot::${name} ALIAS backlot_${name})
  set_property(GLOBAL APPEND PROPERTY BACKLOT_LIBRARIES backlot_${name})
  target_include_directories(backlot_${name} PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(backlot_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()

# backlot_embed(NAME pattern...) writes NAME.inc, a list of {"name", "content"} initialisers with one for each file.
function(backlot_embed name)
  file(GLOB paths CONFIGURE_DEPENDS ${ARGN})
  set(entries "")
  foreach(path ${paths})
    get_filename_component(stem ${path} NAME_WE)
    file(READ ${path} content)
    string(APPEND entries "{\"${stem}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  file(WRITE ${output}.new "${entries}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
endfunction()
