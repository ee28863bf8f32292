#pragma once

#include <cstddef>

#include "scheduler/job/clip.hpp"
#include "scheduler/models/parameter.hpp"

/// What one request may hold. The size of the whole body is the server's to bound.
namespace backlot::request_limits {

inline constexpr std::size_t prompt_bytes = max_prompt_bytes;
inline constexpr int steps = max_steps;
inline constexpr double lora_scale = 100;  ///< Either way from 0.
inline constexpr double start_seconds = 86400;
inline constexpr int extended_seconds = 120;  ///< Each extension stores the whole video again.

inline constexpr int takes = 16;
inline constexpr std::size_t formats = 8;
inline constexpr std::size_t shots = 64;
inline constexpr int sequence_seconds = 3600;
inline constexpr std::size_t sound_cues = 32;
inline constexpr std::size_t batch_requests = 10'000;

/// Of a body that lists requests. Each of those has `json_values` to itself.
inline constexpr std::size_t list_text_bytes = 64 << 20;
inline constexpr int list_values = 1'000'000;

inline constexpr std::size_t text_bytes = 16 << 20;  ///< Not counting what LongValues cuts out.
inline constexpr std::size_t form_fields = 256;
inline constexpr std::size_t part_header_bytes = 8 * 1024;
inline constexpr int json_values = 4096;
inline constexpr int depth = 16;  ///< Of JSON, and of the brackets in a form field's name.

inline constexpr std::size_t metadata_pairs = 16;
inline constexpr std::size_t metadata_key_bytes = 64;
inline constexpr std::size_t metadata_value_bytes = 512;

/// Warnings are stored with the job, so a request cannot have any number of them.
inline constexpr std::size_t warnings_of_one_kind = 16;

}  // namespace backlot::request_limits
