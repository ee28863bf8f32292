#pragma once

#include <string>

#include "workers/models/ltx2/config.hpp"

/// What Lightricks' files call a tensor of the diffusers layout, without their first prefix. Only names differ.
namespace backlot::ltx2 {

/// `name` with `to` in place of the whole words `from`, if it has them. Words lie between dots.
std::string with_words_replaced(const std::string& name, std::string_view from, std::string_view to);

std::string original_dit_name(const std::string& name);
std::string original_connectors_name(const std::string& name);
std::string original_video_name(const std::string& name, const VideoConfig& video);
std::string original_audio_name(const std::string& name);
std::string original_vocoder_name(const std::string& name);

}  // namespace backlot::ltx2
