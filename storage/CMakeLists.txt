set(scripts
  cancel.lua change_key.lua changes.lua checkpoint.lua claim_session.lua claim_webhooks.lua delete.lua dump.lua
  end_attempt.lua expire.lua figures.lua find.lua find_by_key.lua find_by_video.lua find_many.lua find_webhook.lua
  forecast.lua forget_weights.lua grant.lua history.lua keys.lua lead.lua list.lua list_webhooks.lua operate.lua
  overview.lua pairing.lua preempt.lua prelude.lua publish.lua record_delivery.lua record_video.lua reload.lua
  remove_group.lua remove_session.lua renew.lua report_group.lua save_session.lua search.lua session_line.lua
  settle.lua submit.lua sweep.lua tidied.lua trail.lua trend.lua webhook_body.lua webhook_target.lua)
list(TRANSFORM scripts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/)
backlot_embed(${CMAKE_CURRENT_BINARY_DIR}/scripts.inc ${scripts})

backlot_library(storage
  SOURCES audit.cpp crypto.cpp folder_store.cpp idempotency.cpp job_store.cpp key_store.cpp leader.cpp local_copy.cpp
          object_names.cpp object_store.cpp operations.cpp outbox.cpp pairing.cpp redis.cpp redis_check.cpp
          redis_url.cpp s3_settings.cpp s3_signing.cpp s3_store.cpp s3_transfer.cpp script_runner.cpp
          session_store.cpp subscription.cpp
  USES backlot::scheduler Threads::Threads
  PRIVATE PkgConfig::hiredis OpenSSL::SSL OpenSSL::Crypto CURL::libcurl)
target_include_directories(backlot_storage PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
