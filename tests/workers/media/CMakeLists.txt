backlot_test(media_test SOURCES encoder_faults_test.cpp encoder_test.cpp USES backlot::media Threads::Threads)
backlot_test(image_test SOURCES image_test.cpp USES backlot::media)

# Any suite that decodes an image looks for this beside itself.
file(CREATE_LINK ../bin/backlot-image ${PROJECT_BINARY_DIR}/tests/backlot-image SYMBOLIC)
