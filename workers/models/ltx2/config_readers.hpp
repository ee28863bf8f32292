#pragma once

#include "workers/models/ltx2/config.hpp"
#include "workers/models/ltx2/config_section.hpp"

/// Each reader refuses the settings that the engine does not compute, and sizes that contradict the parts it is given.
namespace backlot::ltx2::configs {

GemmaConfig read_gemma(const Section& file);
/// In the original layouts `file` is the transformer's section, or FastVideo's text encoder's.
ConnectorsConfig read_connectors(const Section& file, const GemmaConfig& text);
VideoConfig read_video(const Section& file);
UpsamplerConfig read_upsampler(const Section& file, const VideoConfig& video);
AudioConfig read_audio(const Section& file);
VocoderConfig read_vocoder(const Section& file, const AudioConfig& audio);
/// `others` has its connectors, video and audio.
DitConfig read_dit(const Section& file, const ModelConfig& others);
/// Whether diffusers' scheduler is that of a distilled checkpoint.
bool read_distilled(const Section& scheduler);

/// Angles are built from frequencies in float64, for heads that are split in halves.
void check_rotation(const Section& file);
/// Heads that can be rotated.
Heads read_heads(const Section& file, const std::string& prefix, const Heads& otherwise);

}  // namespace backlot::ltx2::configs
