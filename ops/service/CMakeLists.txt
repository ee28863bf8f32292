backlot_library(service
  SOURCES data_folder.cpp private_redis.cpp profiles.cpp service.cpp stores.cpp
  USES backlot::api)
