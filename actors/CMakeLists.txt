backlot_library(actors runtime worker control workflow
  USES backlot::storage backlot::group backlot::media caf
  PRIVATE PkgConfig::spdlog)
