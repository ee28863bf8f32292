"""Times diffusers' LTX-2.3 on DreamVerse's segment, at full size with random weights, as the peer of our engine.

The segment is 1920x1088 and 121 frames: five runs of the compiled transformer at half size, two at full size, and one
decoding. Text, the upsampler, sound and the MP4 are left out. It needs one GPU of 80 GB, torch and diffusers 0.43.

    python3 ops/bench/diffusers_ltx2.py > diffusers.json
"""

import argparse
import gc
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from diffusers_dit import diffusers, seconds_of, torch

FPS = 24
CONTEXT_ROWS = 1024
RUNS = {"stage_1": 5, "stage_2": 2}


@dataclass(frozen=True)
class Scale:
    device: str
    width: int
    height: int
    frames: int
    layers: int
    heads: int
    channels: int  # Of the latents.
    tile: int

    def cells(self, stage: str) -> tuple[int, int, int]:
        pixels = 64 if stage == "stage_1" else 32
        return self.frames // 8 + 1, self.height // pixels, self.width // pixels

    def noise(self, *shape: int) -> Any:
        return torch.randn(shape, device=self.device, dtype=torch.bfloat16)


FULL = Scale("cuda", width=1920, height=1088, frames=121, layers=48, heads=32, channels=128, tile=512)
TINY = Scale("cpu", width=320, height=64, frames=9, layers=1, heads=1, channels=8, tile=256)


def with_random_weights(scale: Scale, kind: Any, **config: Any) -> Any:
    with torch.device("meta"):
        model = kind(**config)
    model.bfloat16().to_empty(device=scale.device)
    for name, weight in model.state_dict().items():
        if weight.ndim > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:
            weight.normal_(1 if name.endswith("weight") else 0, 0.1)
    return model.eval()


def measure(scale: Scale, compute: Callable[[], Any], repeats: int) -> dict[str, Any]:
    first = seconds_of(compute)
    if scale.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    samples = [seconds_of(compute) for _ in range(repeats)]
    memory = {"peak_gpu_gib": torch.cuda.max_memory_allocated() / 2**30} if scale.device == "cuda" else {}
    return {"seconds": statistics.median(samples), "samples": samples, "first_call_seconds": first, **memory}


def time_transformer(scale: Scale, repeats: int) -> dict[str, Any]:
    """With no held rows, so that all share one timestep: diffusers' cheapest case."""
    model = with_random_weights(
        scale,
        diffusers.LTX2VideoTransformer3DModel,
        num_layers=scale.layers,
        in_channels=scale.channels,
        out_channels=scale.channels,
        num_attention_heads=scale.heads,
        audio_num_attention_heads=scale.heads,
        cross_attention_dim=128 * scale.heads,
        audio_cross_attention_dim=64 * scale.heads,
        rope_type="split",
        use_prompt_embeddings=False,
        **dict.fromkeys(
            ["gated_attn", "audio_gated_attn", "cross_attn_mod", "audio_cross_attn_mod", "perturbed_attn"], True
        ),
    )
    model.compile_repeated_blocks(dynamic=False, backend="inductor" if scale.device == "cuda" else "eager")

    def time_stage(stage: str) -> dict[str, Any]:
        frames, height, width = scale.cells(stage)
        rows, audio_rows = frames * height * width, round(scale.frames / FPS * 25)
        timestep = torch.full([1], 725.0, device=scale.device)
        inputs = (
            scale.noise(1, rows, scale.channels),
            scale.noise(1, audio_rows, model.config.audio_in_channels),
            scale.noise(1, CONTEXT_ROWS, model.config.cross_attention_dim),
            scale.noise(1, CONTEXT_ROWS, model.config.audio_cross_attention_dim),
        )
        sizes = {"num_frames": frames, "height": height, "width": width, "fps": FPS, "audio_num_frames": audio_rows}
        return {"rows": rows} | measure(
            scale, lambda: model(*inputs, timestep=timestep, sigma=timestep, **sizes).sample, repeats
        )

    return {stage: time_stage(stage) for stage in RUNS}


def time_decoder(scale: Scale, repeats: int) -> dict[str, Any]:
    vae = with_random_weights(
        scale,
        diffusers.AutoencoderKLLTX2Video,
        latent_channels=scale.channels,
        block_out_channels=[scale.channels * factor for factor in (2, 4, 8, 8)],
        layers_per_block=(4, 6, 4, 2, 2),
        decoder_block_out_channels=[scale.channels * factor for factor in (2, 4, 4, 8)],
        decoder_layers_per_block=(4, 6, 4, 2, 2),
        upsample_type=("spatiotemporal", "spatiotemporal", "temporal", "spatial"),
        upsample_factor=(2, 2, 1, 2),
        upsample_residual=False,
        decoder_spatio_temporal_scaling=True,
        decoder_inject_noise=False,
        decoder_causal=False,
        decoder_spatial_padding_mode="zeros",
        spatial_compression_ratio=32,
        temporal_compression_ratio=8,
    )
    latents = scale.noise(1, scale.channels, *scale.cells("stage_2"))
    whole = measure(scale, lambda: vae.decode(latents).sample, repeats)
    stride = scale.tile * 7 // 8
    vae.enable_tiling(scale.tile, scale.tile, tile_sample_stride_height=stride, tile_sample_stride_width=stride)
    return {"decode_whole": whole, "decode_tiled": measure(scale, lambda: vae.decode(latents).sample, repeats)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="timed calls, after a first one (default: 3)")
    parser.add_argument("--tiny", action="store_true", help="check this script on the CPU, with a small model and clip")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not options.tiny and not torch.cuda.is_available():
        parser.error("there is no GPU; --tiny runs on the CPU")
    scale = TINY if options.tiny else FULL

    torch.set_grad_enabled(False)
    stages = time_transformer(scale, options.repeats)
    torch.compiler.reset()  # Its caches would keep the transformer's weights on the GPU.
    gc.collect()
    torch.cuda.empty_cache()
    decodings = time_decoder(scale, options.repeats)
    sampling = sum(runs * stages[stage]["seconds"] for stage, runs in RUNS.items())
    report = {
        "device": "cpu" if options.tiny else torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "diffusers": diffusers.__version__,
        "clip": f"{scale.width}x{scale.height}x{scale.frames}",
        "segment_seconds": sampling + min(decoding["seconds"] for decoding in decodings.values()),
    }
    print(json.dumps(report | stages | decodings, indent=2))


if __name__ == "__main__":
    main()
