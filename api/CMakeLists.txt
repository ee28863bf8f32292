add_subdirectory(outbound)
add_subdirectory(http)
add_subdirectory(request)

backlot_embed(${CMAKE_CURRENT_BINARY_DIR}/schema.inc ${CMAKE_CURRENT_SOURCE_DIR}/openapi.yaml)
backlot_embed(${CMAKE_CURRENT_BINARY_DIR}/studio.inc ${CMAKE_CURRENT_SOURCE_DIR}/live/studio.html)
backlot_embed(${CMAKE_CURRENT_BINARY_DIR}/home.inc ${CMAKE_CURRENT_SOURCE_DIR}/home.html)
set(console index.html icon.svg style.css app.js server.js dom.js chart.js queue.js jobs.js job.js groups.js actors.js
            webhooks.js keys.js audit.js)
list(TRANSFORM console PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/console/)
backlot_embed(${CMAKE_CURRENT_BINARY_DIR}/console.inc ${console})

backlot_library(api
  SOURCES api_actor.cpp content_routes.cpp home.cpp input_routes.cpp links.cpp minimax_routes.cpp outlook.cpp
          public_error.cpp repeats.cpp router.cpp schema.cpp stored_video.cpp submit.cpp video_object.cpp
          video_routes.cpp access/gate.cpp access/key_routes.cpp admin/actions.cpp admin/group_routes.cpp
          admin/job_routes.cpp admin/queue_routes.cpp admin/roster.cpp console/console.cpp live/director.cpp
          live/feed.cpp live/keeper_actor.cpp live/live_routes.cpp live/messages.cpp live/project.cpp
          live/recording.cpp live/rewriter.cpp live/session.cpp live/session_actor.cpp metrics/exposition.cpp
          metrics/metrics_route.cpp metrics/traffic.cpp webhooks/standard.cpp webhooks/webhook_actor.cpp
          webhooks/webhook_routes.cpp
  USES backlot::actors backlot::http backlot::keyframes backlot::request backlot::text
  PRIVATE PkgConfig::yaml)
target_include_directories(backlot_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
