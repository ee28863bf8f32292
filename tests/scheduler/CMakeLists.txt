backlot_test(scheduler_test
  SOURCES forecast_test.cpp geometry_test.cpp printable_test.cpp profile_test.cpp reload_test.cpp scheduler_test.cpp
          session_hold_test.cpp
  USES backlot::scheduler)
