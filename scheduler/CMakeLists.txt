backlot_library(base base
  USES nlohmann_json::nlohmann_json PkgConfig::fmt
  PRIVATE OpenSSL::Crypto PkgConfig::utf8proc)
backlot_library(job job USES backlot::base)
backlot_library(models models USES backlot::job)
backlot_library(policy policy USES backlot::job)
