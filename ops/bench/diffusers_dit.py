"""Times diffusers' MiniMax-H3 transformer, at full size with random weights, as the peer of `backlot bench engine`.

It needs one GPU of 80 GB, torch, accelerate and a diffusers that has MiniMax-H3. Run both on one machine, one after
the other, and pass our figures to get the ratios:

    backlot bench engine --synthetic-weights --json > engine.json
    python3 ops/bench/diffusers_dit.py --engine engine.json
"""

import argparse
import importlib
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# By name, because neither is a dependency of backlot and so the type checker cannot count on them.
torch: Any = importlib.import_module("torch")
diffusers: Any = importlib.import_module("diffusers")

PROMPT_TOKENS = 64
CLIPS = {"Q": (448, 256, 243), "F": (1344, 768, 124)}
WORKLOADS = [*CLIPS, "F+iii", "F+v"]  # As `backlot bench engine` names them.
# The frames, height and width of a 16:9 image and of a video as references, and how many blocks of tokens show each.
REFERENCES = {"i": ((1, 2048, 3648), 1), "v": ((124, 768, 1344), 6)}
VIDEO, TEXT, AUDIO = range(3)


def random_transformer() -> Any:
    """With the release's sizes and types, and weights drawn like those of --synthetic-weights."""
    with importlib.import_module("accelerate").init_empty_weights(include_buffers=False):
        model = diffusers.MiniMaxH3Transformer3DModel()
    state = {}
    for name, parameter in model.named_parameters():
        wide = any(part in model._keep_in_fp32_modules for part in name.split("."))
        weight = torch.empty(parameter.shape, dtype=torch.float32 if wide else torch.bfloat16, device="cuda")
        if weight.ndim > 1:
            state[name] = weight.normal_(0, weight.shape[1] ** -0.5)
        else:
            state[name] = weight.normal_(1 if "norm" in name and name.endswith("weight") else 0, 0.1)
    model.load_state_dict(state, assign=True)
    return model.cuda().eval()


def latent_frames(frames: int) -> int:
    return 1 if frames == 1 else frames // 17 * 5 + 2


def arguments_for(config: Any, workload: str) -> dict[str, Any]:
    """One step of a request, packed by diffusers' own pipeline."""
    clip, _, letters = workload.partition("+")
    width, height, frames = CLIPS[clip]
    tags: list[int] = []
    latents = []
    for (count, rows, columns), blocks in (REFERENCES[letter] for letter in letters):
        tags += [VIDEO] * blocks * (rows * columns // 1024 + 2)
        latents.append(torch.empty(1, config.in_channels, latent_frames(count), rows // 16, columns // 16))
    sound = round(frames * 40 / 24)
    layout = {
        "text_token_tags": torch.tensor(tags + [TEXT] * PROMPT_TOKENS),
        "num_latent_frames": latent_frames(frames),
        "latent_height": height // 16,
        "latent_width": width // 16,
        "num_audio_latents": sound,
        "patch_size": tuple(config.patch_size),
        "audio_channels": 2,
        "audio_tag": AUDIO,
        "video_tag": VIDEO,
    }
    steps = importlib.import_module("diffusers.modular_pipelines.minimax_h3.before_denoise")
    if letters:
        packed = steps.MiniMaxH3Ref2VAPrepareLayoutStep.build_ref2va_packed_sequence(
            references=[SimpleNamespace(kind="video" if each == "v" else "image", has_audio=True) for each in letters],
            condition_latents=latents,
            audio_condition_latents=[torch.empty(2 * sound, config.audio_in_channels)] * letters.count("v"),
            **layout,
        )
    else:
        packed = steps.MiniMaxH3PrepareLayoutStep.build_packed_sequence(**layout)
    names = ["position_ids", "token_tags", "video_indices", "audio_indices", "text_indices"]
    arguments = {name: value.cuda() for name, value in zip(names, packed, strict=False)}

    def noise(rows: str, channels: int) -> Any:
        return torch.randn(1, len(arguments[rows]), channels, device="cuda")

    return arguments | {
        "hidden_states": noise("video_indices", 4 * config.in_channels),
        "audio_hidden_states": noise("audio_indices", config.audio_in_channels),
        "encoder_hidden_states": noise("text_indices", config.text_dim).bfloat16(),
        "timestep": torch.tensor([1 / 13, 1 / 4], device="cuda"),  # Halfway through the two usual schedules.
        "timestep_indices": arguments["token_tags"].eq(AUDIO).long(),
    }


def wait_for_gpu() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def seconds_of(compute: Callable[[], Any]) -> float:
    wait_for_gpu()
    start = time.perf_counter()
    result = compute()
    wait_for_gpu()
    elapsed = time.perf_counter() - start
    if not result.isfinite().all():
        raise SystemExit("a result is not finite, so its timing means nothing")
    return elapsed


def time_forward(model: Any, workload: str, repeats: int) -> dict[str, Any]:
    arguments = arguments_for(model.config, workload)
    torch.cuda.reset_peak_memory_stats()
    samples = [seconds_of(lambda: model(**arguments).sample) for _ in range(1 + repeats)][1:]
    return {
        "workload": workload,
        "rows": len(arguments["token_tags"]),
        "seconds": statistics.median(samples),
        "samples": samples,
        "peak_gpu_gib": torch.cuda.max_memory_reserved() / 2**30,
    }


def time_encoding(workload: str) -> dict[str, Any]:
    """The references' pictures to latents, as the pipeline does it: in float32, where cuDNN by default uses TF32."""
    vae = diffusers.AutoencoderKLMiniMaxH3().cuda().eval()
    encode = importlib.import_module("diffusers.modular_pipelines.minimax_h3.encoders").encode_vae_condition
    shapes = [REFERENCES[letter][0] for letter in workload.partition("+")[2]]
    given = [torch.randint(256, (1, 3, *shape), dtype=torch.uint8, device="cuda") for shape in shapes]
    seconds = seconds_of(lambda: torch.cat([encode(vae, each, (0.5,) * 3, (0.5,) * 3).flatten() for each in given]))
    return {"workload": workload, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(CLIPS))
    parser.add_argument("--repeats", type=int, default=3, help="timed forwards, after a first one (default: 3)")
    parser.add_argument("--engine", type=Path, help="the JSON of `backlot bench engine`, to compare with")
    parser.add_argument("--compile", action="store_true", help="compile its blocks, which is its fastest setting")
    options = parser.parse_args()
    stages = json.loads(options.engine.read_text())["stages"] if options.engine else []
    ours = {stage["workload"]: stage["seconds"] for stage in stages if stage["stage"] == "dit_forward"}

    torch.set_grad_enabled(False)
    encodings = [time_encoding(name) for name in options.workloads if "+" in name]
    torch.cuda.empty_cache()
    model = random_transformer()
    if options.compile:
        model.compile_repeated_blocks(dynamic=False)
    results = [time_forward(model, name, options.repeats) for name in options.workloads]
    for result in results:
        if own := ours.get(result["workload"]):
            result |= {"backlot_seconds": own, "backlot_speedup": result["seconds"] / own}
    versions = {"torch": torch.__version__, "diffusers": diffusers.__version__, "compiled": options.compile}
    report = {"dit_forward": results, "reference_latents": encodings}
    print(json.dumps({"device": torch.cuda.get_device_name(), **versions, **report}, indent=2))


if __name__ == "__main__":
    main()
