backlot_library(scheduler
  SOURCES clip.cpp cost.cpp error.cpp fair_queue.cpp geometry.cpp job.cpp model.cpp printable.cpp profile.cpp provenance.cpp
          request.cpp round.cpp scheduler.cpp
  USES nlohmann_json::nlohmann_json PkgConfig::fmt)
