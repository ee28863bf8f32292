"""Checkpoints whose transformer and video decoder have a few layers at the release's widths. The rest is tiny's."""

import json
import math
from dataclasses import dataclass

import diffusers
import torch
from programs import TINY
from safetensors.torch import save_file

STEM = "diffusion_pytorch_model.safetensors"
LAYERS = 2

# As in workers/models/h3/harsh_weights.hpp.
SHARP_GAIN, LOUD_GAIN = 2, 60
AFTER_A_NORM = ("to_q", "to_k", "to_v", "to_gate_compress", "ff.net.0.proj")


@dataclass(frozen=True)
class Widths:
    transformer: dict  # Both are what differs from diffusers' defaults, which are the release's.
    decoder_heads: int


NARROW = {
    "num_attention_heads": 4,
    "hidden_size": 256,
    "ffn_dim": 256,
    "time_embed_hidden_dim": 64,
    "time_embed_dim": 32,
}
WIDTHS = {"release": Widths({}, 32), "small": Widths(NARROW, 1)}


def draw(shapes, generator):
    """Weights that keep a signal's size, with gates near 1 so that every branch counts as much as the stream."""
    weights = {}
    for name, shape in shapes.items():
        noise = torch.randn(shape, generator=generator, device=generator.device)
        is_gain = name.endswith(("scale1", "scale2")) or ("norm" in name and name.endswith("weight"))
        weights[name] = noise / math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else is_gain + noise / 10
        if name.endswith("adaln_proj.linear.bias"):
            weights[name].view(3, 6, -1)[:, 2::3] += 1
    return weights


def harshened(weights):
    """Those that change: attention becomes sharp, and two channels of each norm loud."""
    changed = {}
    for name, weight in weights.items():
        module, width = name.removesuffix(".weight"), weight.size(-1)
        if "transformer_blocks." not in name:
            continue
        if module.endswith(("norm_q", "norm_k")):
            changed[name] = weight * SHARP_GAIN
        elif module.endswith(("norm1", "norm2")):
            changed[name] = weight.clone()
            changed[name][[width // 7, width * 5 // 7]] *= LOUD_GAIN
        elif module.endswith(AFTER_A_NORM):
            changed[name] = weight / math.sqrt(1 + 2 * LOUD_GAIN**2 / width)
    return changed


def shapes_of(kind, config):
    with torch.device("meta"):
        model = kind.from_config(config)
    return dict(model.config), {name: value.shape for name, value in model.state_dict().items()}


def write_part(folder, config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))


def make(root, name_of_widths, device):
    """Writes root/{plain,harsh}-{dense,sparse}, which share their files."""
    widths, generator = WIDTHS[name_of_widths], torch.Generator(device).manual_seed(0)
    tiny_vae, tiny_dit = (json.loads((TINY / part / "config.json").read_text()) for part in ("vae", "transformer"))
    few = {"num_layers": LAYERS, "num_refiner_layers": 1, "text_dim": tiny_dit["text_dim"]}
    dit_config, dit_shapes = shapes_of(diffusers.MiniMaxH3Transformer3DModel, widths.transformer | few)
    decoder = {"num_layers": LAYERS, "num_attention_heads": widths.decoder_heads, "attention_head_dim": 64}
    vae_config, vae_shapes = shapes_of(
        diffusers.AutoencoderKLMiniMaxH3, tiny_vae | {f"decoder_{key}": value for key, value in decoder.items()}
    )
    queries = (name for name in dit_shapes if name.startswith("transformer_blocks") and ".to_q." in name)
    gate_shapes = {name.replace("to_q", "to_gate_compress"): dit_shapes[name] for name in queries}
    dit, vae = draw(dit_shapes | gate_shapes, generator), draw(vae_shapes, generator)

    shards = {"plain": dit, "harsh": harshened(dit)}
    for kind, weights in shards.items():
        save_file({name: value.bfloat16() for name, value in weights.items()}, root / f"{kind}.safetensors")
        write_part(root / f"{kind}-vae", vae_config)
        save_file(vae | harshened(vae) if kind == "harsh" else vae, root / f"{kind}-vae" / STEM)

        for attention, shapes in {"dense": dit_shapes, "sparse": dit_shapes | gate_shapes}.items():
            model = root / f"{kind}-{attention}"
            write_part(model / "transformer", dit_config)
            files = {name: f"{kind if name in weights else 'plain'}.safetensors" for name in shapes}
            (model / "transformer" / f"{STEM}.index.json").write_text(json.dumps({"weight_map": files}))
            for file in set(files.values()):
                (model / "transformer" / file).symlink_to(root / file)
            (model / "vae").symlink_to(root / f"{kind}-vae")
            for entry in TINY.iterdir():
                if entry.name not in ("transformer", "transformer_ref", "vae", "adapters"):
                    (model / entry.name).symlink_to(entry)
