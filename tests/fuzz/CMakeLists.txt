# With BACKLOT_FUZZ these are libFuzzer's programs (see ops/dev/fuzz). Otherwise they are tests that replay corpus/NAME.
add_library(fuzz_target OBJECT target.cpp $<$<NOT:$<BOOL:${BACKLOT_FUZZ}>>:replay.cpp>)
target_link_libraries(fuzz_target PUBLIC backlot::group backlot::request)

foreach(name multipart rank_protocol safetensors submission)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_target)
  if(BACKLOT_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  endif()
endforeach()

# The parser alone, since the rest of its library needs libtorch.
target_sources(fuzz_safetensors PRIVATE ${PROJECT_SOURCE_DIR}/workers/engine/safetensors.cpp)
target_link_libraries(fuzz_safetensors PRIVATE OpenSSL::Crypto)
