backlot_test(request_test
  SOURCES encodings_test.cpp examples_test.cpp framing_test.cpp images_test.cpp rules_test.cpp unread_test.cpp
  USES backlot::keyframes)
