backlot_test(service_test SOURCES sink_test.cpp supervision_test.cpp USES backlot::service)
add_dependencies(service_test backlot-rank)
