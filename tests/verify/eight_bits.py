"""The 8-bit recipes of docs/engine.md, imitated inside diffusers, to learn how much error each is entitled to."""

from contextlib import contextmanager
from functools import partial

import torch
from torch.nn.functional import linear, pad


def turned(x, run):
    """By a Hadamard matrix, so many channels at a time."""
    four = 0.5 - torch.eye(4, device=x.device).flip(0).contiguous()
    two = torch.tensor([[1.0, 1], [1, -1]], device=x.device) / 2**0.5
    matrix = torch.ones(1, 1, device=x.device)
    while len(matrix) < run:
        matrix = torch.kron(matrix, four if 4 * len(matrix) <= run else two)
    return (x.float().reshape(-1, run) @ matrix).view(x.shape)


def scale_of(x, largest, dims):
    return x.abs().amax(dims, keepdim=True).float().clamp_min(1e-30) / largest


def in_fp8(x, dims=-1, largest=448):
    scale = scale_of(x, largest, dims)
    return (x / scale).to(torch.float8_e4m3fn).float().mul_(scale)


def in_int8(x, dims=-1):
    scale = scale_of(x, 127, dims)
    return (x / scale).round_().mul_(scale)


def turned_int8(x):
    return in_int8(turned(x, next(run for run in (256, 64, 16, 4, 1) if x.size(-1) % run == 0)))


@contextmanager
def products(blocks, rounded):
    """Rounds both sides of each product in those blocks' attention and feed-forward layers."""

    def forward(layer, x):
        return linear(rounded(x).to(x.dtype), rounded(layer.weight).to(x.dtype), layer.bias)

    modules = (module for block in blocks for part in (block.attn, block.ff) for module in part.modules())
    layers = [module for module in modules if isinstance(module, torch.nn.Linear)]
    for layer in layers:
        layer.forward = partial(forward, layer)
    yield
    for layer in layers:
        del layer.forward


def attention_operands(q, k, v):
    """The softmax's weights are out of reach. Their rounding to e4m3 adds as much error as the values' does, so the
    values are rounded a second time, on another grid."""

    def by_16_rows(x):
        rows = x.size(1)
        runs = pad(turned(x, x.size(2)), (0, 0, 0, -rows % 16)).unflatten(1, (-1, 16))
        return in_int8(runs, (2, 3)).flatten(1, 2)[:, :rows].to(q.dtype)

    centred = k.float() - k.float().mean(1, keepdim=True)
    return by_16_rows(q), by_16_rows(centred), in_fp8(in_fp8(v, 1), 1, largest=317).to(v.dtype)
