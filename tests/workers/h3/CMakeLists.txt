add_library(test_golden STATIC golden.cpp)
target_link_libraries(test_golden PUBLIC backlot::h3 backlot::media backlot::text test_ranks test_support)
target_compile_options(test_golden PRIVATE -O0)

backlot_test(h3_golden_test
  SOURCES golden_test.cpp
  USES test_golden)
# The large cases are hidden from that entry and get their own, so that they can run side by side.
foreach(case tiled long keyframes)
  add_test(NAME h3_golden_${case}_test COMMAND h3_golden_test [${case}])
  set_tests_properties(h3_golden_${case}_test PROPERTIES TIMEOUT 1200 COST 100)
endforeach()

backlot_test(h3_adapter_test
  SOURCES adapter_scale_test.cpp adapter_test.cpp adapters.cpp edited_model.cpp provenance_test.cpp qkv_order_test.cpp
          sampling_test.cpp small_update_test.cpp tensor_file.cpp
  USES test_golden)

backlot_test(h3_sparse_test
  SOURCES sparse_test.cpp
  USES test_golden)

backlot_test(h3_test
  SOURCES backend_test.cpp bench_test.cpp checkpoint_test.cpp edited_model.cpp keyframes_test.cpp layout_test.cpp
          model_test.cpp
  USES test_golden)
