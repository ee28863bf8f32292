#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "scheduler/job/clip.hpp"

/// What a clip's first and last frames add to it. The API and the backends count alike.
namespace backlot {

/// The pixels of a spec's keyframes, end to end and in its order. Each is the canvas in rows of 8-bit RGB.
using KeyframePixels = std::span<const std::uint8_t>;

constexpr std::size_t keyframe_bytes(Size canvas) { return static_cast<std::size_t>(canvas.width) * canvas.height * 3; }

/// Throws the request's Failure unless the spec has a first frame, a last, both or none, and these are their pixels.
void check_keyframes(const ClipSpec& spec, KeyframePixels pixels);

inline constexpr int min_vision_pixels = 65536;

/// The size at which the text encoder is shown a keyframe: the canvas, enlarged if it is small.
Size vision_size(Size canvas);

/// The text that introduces keyframe number `index` (from 0) to the text encoder.
std::string keyframe_label(std::size_t index);

/// The rows that the keyframes add to the sequence, their labels aside: image tokens, their markers, and latents.
std::int64_t keyframe_rows(const ClipSpec& spec);

}  // namespace backlot
