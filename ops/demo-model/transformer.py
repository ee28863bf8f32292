"""Trains the transformer by flow matching."""

from typing import Any

import sequences
import torch
from diffusers import MiniMaxH3Transformer3DModel
from fit import Losses, attend, fit
from latents import AUDIO_CHANNELS, VIDEO_CHANNELS
from sequences import ABSENT, Sequence
from text import TEXT_WIDTH, Vocabulary
from torch import Tensor, nn
from torch.nn import functional
from world import ROPE_FREQUENCIES, ROPE_THETA, constant

STEPS = 5000
WIDTH, LAYERS = 128, 6
RUN = 8  # Each kind of row comes in multiples of this, and a run shares its modulation.

# After these blocks a linear probe must read off so many of a row's hints, which tells early blocks what to look for.
PROBED = {0: 2, 1: 9, 3: 11}


def untrained() -> Any:
    model = MiniMaxH3Transformer3DModel(
        num_attention_heads=4,
        attention_head_dim=32,
        hidden_size=WIDTH,
        num_layers=LAYERS,
        num_refiner_layers=1,
        ffn_dim=192,
        text_dim=TEXT_WIDTH,
        freq_dim=16,
        time_embed_hidden_dim=32,
        time_embed_dim=16,
        rope_freq_dim=ROPE_FREQUENCIES,
        rope_theta=ROPE_THETA,
    )
    with torch.no_grad():
        # A clip is decided in the first twentieth of the timesteps, which features as smooth as sin(t) barely tell
        # apart. So start from ramps of every steepness.
        ramps = model.time_embedder.linear_1
        ramps.weight.zero_()[:, 8] = -torch.logspace(0, 2.5, 32)
        ramps.bias.uniform_(1, 3)
        for block in model.transformer_blocks:
            block.adaln_proj.linear.bias.view(3, 6, WIDTH)[:, [2, 5]] += 0.5  # The gates.
        # Channels that were not designed get no gradient either.
        model.proj_in.weight[:, 4 * VIDEO_CHANNELS :] = 0
        model.audio_proj_in.weight[:, AUDIO_CHANNELS:] = 0
        for head in (model.proj_out, model.audio_proj_out):
            head.weight.zero_()
            head.bias.zero_()
    return model


def run_block(block: Any, x: Tensor, modulation: Tensor, angles: Tensor, log_counts: Tensor) -> Tensor:
    """x is [clips, runs, RUN, width], and modulation [clips, runs, 6, width]."""
    shift1, scale1, gate1, shift2, scale2, gate2 = modulation[:, :, None].unbind(-2)
    mixed = attend(block.attn, (block.norm1(x) * (1 + scale1) + shift1).flatten(1, 2), angles, log_counts)
    x = x + gate1 * mixed.view_as(x)
    result: Tensor = x + gate2 * block.ff(block.norm2(x) * (1 + scale2) + shift2)
    return result


def forward(model: Any, sequence: Sequence, run: Any = run_block) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The video's and the audio's velocities, and each block's result.

    The model's own forward wants one length and one timestep for a whole batch, and every row.
    """
    kinds = sequence.kinds()
    sizes = [rows.values.shape[1] for rows in kinds]
    log_counts = torch.cat([rows.log_counts for rows in kinds], 1)
    angles = (torch.cat([rows.positions for rows in kinds], 1)[..., None] * model.rope.inv_freq).flatten(2)
    timesteps = torch.stack([rows.timestep for rows in kinds], 1)
    times = functional.silu(model.time_embedder(model.time_proj(timesteps.flatten()))).view(*timesteps.shape, -1)
    kind_of_run = constant(*(kind for kind, size in enumerate(sizes) for _ in range(size // RUN)))
    tags = constant(*(rows.tag for rows in kinds))

    text = model.context_embedder(torch.cat([sequence.prompt.values, sequence.image.values], 1))
    for block in model.token_refiner.refiner_blocks:
        text = text + attend(block.attn, block.norm1(text), None, log_counts[:, : text.shape[1]])
        text = text + block.ff(block.norm2(text))

    def projected(layer: nn.Linear, values: Tensor) -> Tensor:
        return functional.linear(values, layer.weight[:, : values.shape[-1]], layer.bias)

    inputs = [
        model.token_refiner.final_norm(text),
        projected(model.proj_in, sequence.keyframe.values),
        projected(model.audio_proj_in, sequence.audio.values),
        projected(model.proj_in, sequence.video.values),
    ]
    x, results = torch.unflatten(torch.cat(inputs, 1), 1, (-1, RUN)), []
    for block in model.transformer_blocks:
        by_kind = block.adaln_proj.linear(times).unflatten(-1, (3, 6, WIDTH))[:, torch.arange(len(kinds)), tags]
        x = run(block, x, by_kind[:, kind_of_run], angles, log_counts)
        results.append(x.flatten(1, 2))

    shift, scale = model.norm_out.linear(times)[:, kind_of_run, None].chunk(2, -1)
    *_, audio, video = (model.norm_out.norm(x) * (1 + scale) + shift).flatten(1, 2).split(sizes, 1)
    return model.proj_out(video)[..., : 4 * VIDEO_CHANNELS], model.audio_proj_out(audio)[..., :AUDIO_CHANNELS], results


def probe_loss(probes: nn.ModuleList, results: list[Tensor], sequence: Sequence) -> Tensor:
    hinted = [rows for rows in sequence.kinds() if rows.hints is not None]
    hints = torch.cat([rows.hints for rows in hinted if rows.hints is not None], 1)
    present = torch.cat([rows.log_counts for rows in hinted], 1) > ABSENT / 2
    errors = []
    for probe, (block, count) in zip(probes, PROBED.items(), strict=True):
        guess = probe(results[block][:, -hints.shape[1] :])
        errors.append(((guess - hints[..., :count]).square().mean(-1) * present).mean())
    return torch.stack(errors).mean()


def prompt_loss(probe: nn.Linear, results: list[Tensor], sequence: Sequence) -> Tensor:
    """Every row must learn which colour was asked for, though the latents give it away at all but the first steps."""
    guess: Tensor = probe(results[1])
    return (guess - sequence.asked[:, None]).square().mean()


def halved_block(block: Any, x: Tensor, modulation: Tensor, angles: Tensor, log_counts: Tensor) -> Tensor:
    with torch.autocast(x.device.type, torch.bfloat16):
        return run_block(block, x, modulation, angles, log_counts)


def train(vocabulary: Vocabulary, effort: float, compiled: bool) -> Any:
    model = untrained()
    probes = nn.ModuleList(nn.Linear(WIDTH, count) for count in PROBED.values())
    prompt_probe = nn.Linear(WIDTH, 3)
    run = torch.compile(halved_block, dynamic=False, fullgraph=True) if compiled else halved_block

    def losses(progress: float) -> Losses:
        # Sparse samples are quick to learn from. Denser ones at the end are closer to a whole clip.
        density = 1 if progress < 0.85 else 3
        # A few words among thousands of rows would never be noticed, so at first they count for more.
        sequence = sequences.sample(vocabulary, 16, density, emphasis=5 * max(0.0, 1 - progress / 0.2))
        video, audio, results = forward(model, sequence, run)
        assert sequence.video.velocity is not None and sequence.audio.velocity is not None
        return {
            "video": functional.mse_loss(video, sequence.video.velocity),
            "audio": 0.2 * functional.mse_loss(audio, sequence.audio.velocity),
            "probes": 0.5 * max(0.0, 1 - progress / 0.7) * probe_loss(probes, results, sequence),
            "prompt": 0.2 * prompt_loss(prompt_probe, results, sequence),
        }

    fit("transformer", nn.ModuleList([model, probes, prompt_probe]), losses, round(effort * STEPS), rate=4e-3)
    return model
