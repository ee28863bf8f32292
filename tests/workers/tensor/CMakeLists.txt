add_library(test_ranks STATIC ranks.cpp)
target_link_libraries(test_ranks PUBLIC backlot::backend backlot::tensor)
target_compile_options(test_ranks PRIVATE -O0)

backlot_test(tensor_test
  SOURCES files_test.cpp float8_test.cpp group_test.cpp mesh_test.cpp noise_test.cpp ops_test.cpp
  USES test_ranks)
