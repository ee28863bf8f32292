backlot_test(group_test SOURCES blob_test.cpp plan_test.cpp rank_group_test.cpp USES backlot::group)
add_dependencies(group_test backlot-rank)
