#pragma once

#include <string_view>

#include "scheduler/base/json_fwd.hpp"

namespace backlot {

/// What went wrong. Its name is stable and public: clients branch on it, and records keep it.
///
/// It is no enum, since a record may have a code of a later release, which must reach the client as it is.
class ErrorCode {
public:
  explicit consteval ErrorCode(const char* name) : name_{name} {}

  /// For one that another process sent.
  static ErrorCode named(std::string_view name);

  constexpr std::string_view name() const { return name_; }
  bool operator==(const ErrorCode&) const = default;

private:
  std::string_view name_;
};

namespace errc {

#define BACKLOT_ERROR(name) \
  inline constexpr ErrorCode name { #name }

// What a request got wrong
BACKLOT_ERROR(invalid_content_type);
BACKLOT_ERROR(invalid_encoding);
BACKLOT_ERROR(invalid_form);
BACKLOT_ERROR(invalid_image);
BACKLOT_ERROR(invalid_json);
BACKLOT_ERROR(invalid_lora);
BACKLOT_ERROR(invalid_media);
BACKLOT_ERROR(invalid_prompt);
BACKLOT_ERROR(invalid_range);
BACKLOT_ERROR(invalid_value);
BACKLOT_ERROR(asset_not_found);
BACKLOT_ERROR(lora_not_found);
BACKLOT_ERROR(missing_parameter);
BACKLOT_ERROR(name_taken);
BACKLOT_ERROR(model_not_found);
BACKLOT_ERROR(prompt_too_long);
BACKLOT_ERROR(too_large);
BACKLOT_ERROR(unsupported_operation);
BACKLOT_ERROR(unsupported_parameter);
BACKLOT_ERROR(unsupported_task);
BACKLOT_ERROR(idempotency_key_reused);

// HTTP
BACKLOT_ERROR(invalid_http);
BACKLOT_ERROR(headers_too_large);
BACKLOT_ERROR(request_too_large);
BACKLOT_ERROR(request_timeout);
BACKLOT_ERROR(method_not_allowed);
BACKLOT_ERROR(not_found);

// Keys and limits
BACKLOT_ERROR(invalid_api_key);
BACKLOT_ERROR(admin_key_required);
BACKLOT_ERROR(token_expired);
BACKLOT_ERROR(permission_denied);
BACKLOT_ERROR(origin_not_allowed);
BACKLOT_ERROR(priority_not_allowed);
BACKLOT_ERROR(quota_exceeded);
BACKLOT_ERROR(asset_quota_exceeded);
BACKLOT_ERROR(budget_exceeded);
BACKLOT_ERROR(queue_full);
BACKLOT_ERROR(rate_limited);
BACKLOT_ERROR(link_expired);

// The state of a video
BACKLOT_ERROR(cancelled);
BACKLOT_ERROR(input_removed);
BACKLOT_ERROR(shot_failed);
BACKLOT_ERROR(video_expired);
BACKLOT_ERROR(video_failed);
BACKLOT_ERROR(video_not_ready);
BACKLOT_ERROR(wrong_state);

// The state of the server
BACKLOT_ERROR(no_ready_group);
BACKLOT_ERROR(outcome_unknown);
BACKLOT_ERROR(overloaded);
BACKLOT_ERROR(server_busy);
BACKLOT_ERROR(shutting_down);
BACKLOT_ERROR(no_temporary_folder);
BACKLOT_ERROR(unreadable_file);
BACKLOT_ERROR(internal_error);

// Live sessions
BACKLOT_ERROR(no_project);
BACKLOT_ERROR(not_stored_yet);
BACKLOT_ERROR(project_active);
BACKLOT_ERROR(restarting);
BACKLOT_ERROR(rewrite_failed);
BACKLOT_ERROR(rewrite_in_progress);
BACKLOT_ERROR(segment_cap);
BACKLOT_ERROR(segment_failed);
BACKLOT_ERROR(session_begun);
BACKLOT_ERROR(session_not_found);
BACKLOT_ERROR(session_taken);
BACKLOT_ERROR(too_many_prompts);

// Requests to other hosts
BACKLOT_ERROR(download_failed);
BACKLOT_ERROR(enhancement_failed);
BACKLOT_ERROR(reply_too_large);
BACKLOT_ERROR(stopped);
BACKLOT_ERROR(timed_out);
BACKLOT_ERROR(too_many_redirects);
BACKLOT_ERROR(unreachable);
BACKLOT_ERROR(url_not_allowed);

// Redis
BACKLOT_ERROR(redis_full);
BACKLOT_ERROR(redis_loading);
BACKLOT_ERROR(redis_no_reply);
BACKLOT_ERROR(redis_refused);
BACKLOT_ERROR(redis_unavailable);
BACKLOT_ERROR(newer_record);

// The object store
BACKLOT_ERROR(store_mismatch);
BACKLOT_ERROR(store_refused);
BACKLOT_ERROR(store_stalled);
BACKLOT_ERROR(store_unavailable);
BACKLOT_ERROR(object_corrupt);
BACKLOT_ERROR(object_missing);
BACKLOT_ERROR(keyframe_lost);
BACKLOT_ERROR(lora_lost);
BACKLOT_ERROR(reference_lost);
BACKLOT_ERROR(source_lost);

// Why an attempt was handed back
BACKLOT_ERROR(lease_lapsed);
BACKLOT_ERROR(lease_lost);
BACKLOT_ERROR(not_delivered);
BACKLOT_ERROR(preempted);
BACKLOT_ERROR(reloading);
BACKLOT_ERROR(restarted);
BACKLOT_ERROR(worker_stopped);

// Workers and their ranks
BACKLOT_ERROR(worker_lost);
BACKLOT_ERROR(rank_died);
BACKLOT_ERROR(rank_failed);
BACKLOT_ERROR(rank_hung);
BACKLOT_ERROR(rank_protocol);
BACKLOT_ERROR(peer_lost);
BACKLOT_ERROR(mixed_builds);
BACKLOT_ERROR(spawn_failed);
BACKLOT_ERROR(load_failed);

// The engine
BACKLOT_ERROR(adapter_not_found);
BACKLOT_ERROR(bad_adapter);
BACKLOT_ERROR(bad_checkpoint);
BACKLOT_ERROR(bad_group_size);
BACKLOT_ERROR(bad_option);
BACKLOT_ERROR(bad_recording);
BACKLOT_ERROR(bad_resume);
BACKLOT_ERROR(engine_error);
BACKLOT_ERROR(engine_failed);
BACKLOT_ERROR(kernel_mismatch);
BACKLOT_ERROR(no_float8);
BACKLOT_ERROR(no_gpu);
BACKLOT_ERROR(no_libtorch);
BACKLOT_ERROR(non_finite_output);
BACKLOT_ERROR(out_of_memory);
BACKLOT_ERROR(unsupported_model);

// Media
BACKLOT_ERROR(decoder_missing);
BACKLOT_ERROR(disk_full);
BACKLOT_ERROR(encoder_failed);
BACKLOT_ERROR(unreadable_clip);

// The command line
BACKLOT_ERROR(data_folder);
BACKLOT_ERROR(http_error);
BACKLOT_ERROR(invalid_option);
BACKLOT_ERROR(invalid_url);
BACKLOT_ERROR(output_not_writable);
BACKLOT_ERROR(record_unavailable);
BACKLOT_ERROR(server_unavailable);
BACKLOT_ERROR(unknown_profile);

#undef BACKLOT_ERROR

}  // namespace errc

bool is_redis_fault(ErrorCode code);
/// Of the store as a whole, and not of one object.
bool is_object_store_fault(ErrorCode code);
bool is_rank_fault(ErrorCode code);

BACKLOT_DECLARE_JSON(ErrorCode);

}  // namespace backlot
