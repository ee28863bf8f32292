"""The training loop, and the attention that lets every part learn from a sample of its rows."""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

Losses = dict[str, Tensor]

WARM_UP_STEPS, REPORTED_STEPS = 50, 100


def repeated_on_gpu(step: Callable[[], Tensor], count: int) -> list[Tensor]:
    """Runs the step once, and then replays it as a CUDA graph: its thousands of tiny kernels would wait for Python."""
    results = [step()]
    if count > 1:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
            replayed = step()
        for _ in range(count - 1):
            graph.replay()
            results.append(replayed.clone())
        torch.cuda.synchronize()
    return results


def fit(name: str, parts: nn.Module, losses: Callable[[float], Losses], steps: int, rate: float) -> None:
    """Minimises the sum of `losses(progress)`, with Muon for the matrices inside blocks and Adam for the rest."""
    steps = max(steps, 1)
    matrices, others = list[Tensor](), list[Tensor]()
    for key, weight in parts.named_parameters():
        inner = any(part in key for part in (".attn.", ".ff.", ".parametrizations."))
        (matrices if inner and weight.ndim == 2 else others).append(weight)
    on_gpu = others[0].is_cuda
    adam = torch.optim.Adam(others, rate, betas=(0.9, 0.98), fused=True, capturable=on_gpu)
    optimisers: list[torch.optim.Optimizer] = [adam]
    if matrices:
        optimisers.append(torch.optim.Muon(matrices, rate, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"))
    names = list[str]()

    def learn(step: int) -> Tensor:
        progress = (step - 1) / steps
        terms = losses(progress)
        names[:] = terms
        values = torch.stack(list(terms.values()))
        torch.autograd.backward(values.sum())
        nn.utils.clip_grad_norm_(parts.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP_STEPS, 1, (1 - progress) / 0.6)
            optimiser.step()
            optimiser.zero_grad()
        return values.detach()

    started = time.monotonic()
    for done in range(0, steps, REPORTED_STEPS):
        stretch = range(done + 1, min(done + REPORTED_STEPS, steps) + 1)
        if on_gpu and done >= WARM_UP_STEPS:  # A graph keeps one place in the schedule.
            results = repeated_on_gpu(partial(learn, stretch[len(stretch) // 2]), len(stretch))
        else:
            results = [learn(step) for step in stretch]
        means = torch.stack(results).mean(0)
        report = ", ".join(f"{key} {mean:.4f}" for key, mean in zip(names, means, strict=True))
        print(f"{name}: step {stretch[-1]} of {steps}, {time.monotonic() - started:.0f} s: {report}", file=sys.stderr)
        if not all(weight.isfinite().all() for weight in parts.parameters()):
            sys.exit(f"the {name}'s training has diverged; try another --seed")


def attend(attention: Any, x: Tensor, angles: Tensor | None, log_counts: Tensor) -> Tensor:
    """One of diffusers' attention layers over x [batch, rows, width], with rotary angles [batch, rows, n].

    Each row stands for exp(log_counts) rows of the whole sequence, so a sample gives about what the whole would.
    """

    def heads(projection: nn.Module) -> Tensor:
        result: Tensor = projection(x).float().unflatten(-1, (attention.heads, -1))
        return result

    def rotated(u: Tensor) -> Tensor:
        if angles is None:
            return u
        cos, sin, n = angles[:, :, None].cos(), angles[:, :, None].sin(), angles.shape[-1]
        a, b = u[..., :n], u[..., n : 2 * n]
        return torch.cat([a * cos - b * sin, b * cos + a * sin, u[..., 2 * n :]], -1)

    query = rotated(attention.norm_q(heads(attention.to_q))).transpose(1, 2)
    key = rotated(attention.norm_k(heads(attention.to_k))).transpose(1, 2)
    value = heads(attention.to_v).transpose(1, 2)
    with torch.autocast(x.device.type, enabled=False):  # On a CPU, float32 is the quicker here.
        mixed = functional.scaled_dot_product_attention(query, key, value, log_counts[:, None, None])
    result: Tensor = attention.to_out[0](mixed.transpose(1, 2).flatten(2))
    return result
