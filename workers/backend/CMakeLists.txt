backlot_library(backend
  SOURCES inspection.cpp keyframes.cpp null_backend.cpp options.cpp
  USES backlot::scheduler
  PRIVATE OpenSSL::Crypto)
