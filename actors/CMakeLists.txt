backlot_library(actors runtime worker control
  USES backlot::storage backlot::group backlot::media caf
  PRIVATE PkgConfig::spdlog)
