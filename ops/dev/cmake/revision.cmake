# Run as a script at build time: writes OUTPUT, the one file that knows the source's revision, if that has changed.

if(NOT REVISION AND EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=40 --exclude=* WORKING_DIRECTORY ${SOURCE}
                  OUTPUT_VARIABLE REVISION OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT REVISION)
  set(REVISION unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "namespace backlot {\nconst char* source_revision() { return \"${REVISION}\"; }\n}\n")
