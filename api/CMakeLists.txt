backlot_embed(schema openapi.yaml)
backlot_embed(common pages/common/*)
backlot_embed(studio pages/studio/*)
backlot_embed(home pages/home.html)
backlot_embed(prompt_forms ${PROJECT_SOURCE_DIR}/scheduler/models/prompts/*.yaml)
backlot_embed(console pages/console/*)

backlot_library(http http USES backlot::base PRIVATE Boost::headers Threads::Threads)
backlot_library(request request USES backlot::models)
backlot_library(api . access admin assets batches ingest live loras metrics minimax outbound pages prompts
  sequences usage videos webhooks
  USES backlot::actors backlot::http backlot::request backlot::text
  PRIVATE CURL::libcurl PkgConfig::yaml)
