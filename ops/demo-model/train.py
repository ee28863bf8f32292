"""Trains the demo model, and writes it as an ordinary MiniMax-H3 checkpoint in diffusers' layout."""

import argparse
import json
from pathlib import Path

import audio_vae
import text
import torch
import transformer
import video_vae
from diffusers import MiniMaxH3Scheduler
from sequences import AUDIO_SHIFT, VIDEO_SHIFT
from world import HEIGHT, WIDTH

COMPONENTS = {
    "text_encoder": ["transformers", "Qwen3VLForConditionalGeneration"],
    "tokenizer": ["transformers", "Qwen2Tokenizer"],
    "processor": ["transformers", "Qwen3VLProcessor"],
    "vae": ["diffusers", "AutoencoderKLMiniMaxH3"],
    "audio_vae": ["diffusers", "AutoencoderKLMiniMaxH3Audio"],
    "transformer": ["diffusers", "MiniMaxH3Transformer3DModel"],
    "scheduler": ["diffusers", "MiniMaxH3Scheduler"],
    "audio_scheduler": ["diffusers", "MiniMaxH3Scheduler"],
}
TRAINED = ["transformer", "vae", "audio_vae"]


def write_configs(checkpoint: Path) -> None:
    MiniMaxH3Scheduler(shift=VIDEO_SHIFT).save_pretrained(checkpoint / "scheduler")
    MiniMaxH3Scheduler(shift=AUDIO_SHIFT).save_pretrained(checkpoint / "audio_scheduler")

    pictures = {
        "size": {"shortest_edge": 256**2, "longest_edge": 4096**2},
        "patch_size": 16,
        "temporal_patch_size": 2,
        "merge_size": 2,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
        "processor_class": "Qwen3VLProcessor",
    }
    files = {
        # Without this card, backlot takes so small a checkpoint for one with random weights.
        "backlot_demo.json": {"width": WIDTH, "height": HEIGHT, "steps": 12},
        "processor/preprocessor_config.json": pictures | {"image_processor_type": "Qwen2VLImageProcessor"},
        "processor/video_preprocessor_config.json": pictures | {"video_processor_type": "Qwen3VLVideoProcessor"},
        "modular_model_index.json": {
            "_class_name": "MiniMaxH3ModularPipeline",
            "_blocks_class_name": "MiniMaxH3Blocks",
            **{name: [*kind, {"type_hint": kind, "subfolder": name}] for name, kind in COMPONENTS.items()},
        },
    }
    for name, content in files.items():
        (checkpoint / name).parent.mkdir(exist_ok=True)
        (checkpoint / name).write_text(json.dumps(content, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="ops/demo-model/train", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the checkpoint goes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1, help="multiplies every number of steps; 0.01 is a trial")
    parser.add_argument("--only", choices=TRAINED, action="append", help="train this part, and keep the others")
    parser.add_argument("--no-compile", action="store_true", help="on a CPU, start at once and take longer a step")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    arguments = parser.parse_args()
    folder, effort = arguments.folder, arguments.effort
    if effort <= 0:
        parser.error("--effort must be above 0")
    if folder.exists() and not folder.is_dir():
        parser.error(f"{folder} is a file; name a folder")

    if arguments.device != "cpu":
        torch.set_default_device(arguments.device)
    if arguments.device.startswith("cuda"):
        torch.cuda.set_device(torch.get_default_device())
        # The default stream cannot be recorded as a graph.
        torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    write_configs(folder)
    for part in arguments.only or TRAINED:
        seed = arguments.seed + 1 + TRAINED.index(part)  # So that a part comes out the same when trained alone.
        if part == "transformer":
            torch.manual_seed(arguments.seed)
            vocabulary = text.write(folder)  # A transformer fits only the text encoder that it was trained with.
            torch.manual_seed(seed)
            compiled = arguments.device == "cpu" and not arguments.no_compile
            model = transformer.train(vocabulary, effort, compiled)
        else:
            torch.manual_seed(seed)
            model = (video_vae if part == "vae" else audio_vae).train(effort)
        model.half().save_pretrained(folder / part)  # Only to be small: an engine chooses its own precision.


if __name__ == "__main__":
    main()
