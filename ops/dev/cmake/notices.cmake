# Installs the notices of the libraries whose headers are compiled into our programs. Each is copied from the package
# that the build used. A library that is only linked has its notice in its own package. See docs/licences.md.

set(notices share/doc/backlot/third-party)

# backlot_notice(NAME pattern...) installs the files that match into third-party/NAME/, or warns that there are none.
function(backlot_notice name)
  file(GLOB files ${ARGN})
  if(NOT files)
    install(CODE "message(WARNING \"No notice was found for ${name}. Add it to ${notices}/ before you hand this out.\")")
  endif()
  foreach(file IN LISTS files)
    get_filename_component(file_name "${file}" NAME)
    file(REAL_PATH "${file}" original)
    install(FILES "${original}" DESTINATION ${notices}/${name} RENAME ${file_name})
  endforeach()
endfunction()

backlot_notice(boost /usr/share/doc/libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev/copyright)
backlot_notice(caf /usr/share/doc/libcaf-dev/copyright)
backlot_notice(cli11 /usr/share/doc/libcli11-dev/copyright)
backlot_notice(fmt /usr/share/doc/libfmt-dev/copyright)
backlot_notice(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
backlot_notice(sentencepiece /usr/share/doc/libsentencepiece-dev/copyright)
backlot_notice(spdlog /usr/share/doc/libspdlog-dev/copyright)
backlot_notice(tomlplusplus /usr/share/doc/libtomlplusplus-dev/copyright)
backlot_notice(yaml-cpp /usr/share/doc/libyaml-cpp-dev/copyright)

if(BACKLOT_ENGINE)
  file(REAL_PATH "${TORCH_ROOT}" torch_folder)
  get_filename_component(site_packages "${torch_folder}" DIRECTORY)
  backlot_notice(libtorch "${site_packages}/torch-*.dist-info/licenses/*" "${torch_folder}/LICENSE*" "${torch_folder}/NOTICE*")
endif()
if(TARGET backlot_cuda)
  backlot_notice(cuda "${site_packages}/nvidia_cuda_runtime*.dist-info/licenses/*")
  backlot_notice(nccl "${site_packages}/nvidia_nccl*.dist-info/licenses/*")
endif()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/copyright CONTENT [[
No licence has been chosen for backlot itself yet.

third-party/, beside this file, has the notices of the libraries that are compiled into its programs.
docs/licences.md lists those and the libraries that are linked. Among them is x264, which is under the GPL.
]])
install(FILES ${PROJECT_BINARY_DIR}/copyright DESTINATION share/doc/backlot)
