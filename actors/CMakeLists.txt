backlot_library(actors
  SOURCES actor.cpp attempt_actor.cpp census.cpp custodian_actor.cpp group_actor.cpp janitor_actor.cpp log.cpp
          pool.cpp repertoire.cpp reporter_actor.cpp scheduler_actor.cpp segment_sink.cpp sink.cpp sink_actor.cpp
          supervisor.cpp tidying.cpp
  USES backlot::storage backlot::group backlot::media caf
  PRIVATE PkgConfig::spdlog)
