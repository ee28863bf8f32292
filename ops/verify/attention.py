"""FastH3's sparse attention for diffusers' transformer, which has none.

It is a mask over pairs of tiles. A mask over all pairs of rows would take terabytes for a long clip, so each tile of
queries is handed just the keys that its mask lets through.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from diffusers.models.transformers.transformer_minimax_h3 import _apply_rotary_emb
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

TILE, BOX = 64, 4
GATHERED_VALUES = 1 << 28

# Of queries, keys and values, each [heads, rows, channels].
Rounding = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


@dataclass(frozen=True)
class Tiles:
    rows: Tensor  # [tiles, 64], with -1 for an empty slot.
    prefix: int  # How many tiles precede the video's.
    kept: int  # How many of the video's tiles one of them sees.

    @staticmethod
    def of(segments: list[int], grid: tuple[int, int, int], sparsity: float, device: torch.device) -> "Tiles":
        """The segments before the video are cut into runs of 64 rows, and the video's grid into boxes of 4x4x4."""
        *before, video = torch.split(torch.arange(sum(segments) + math.prod(grid)), [*segments, math.prod(grid)])
        runs = torch.cat([pad(rows, (0, -len(rows) % TILE), value=-1) for rows in before]).view(-1, TILE)
        whole = pad(video.view(grid), [end for side in reversed(grid) for end in (0, -side % BOX)], value=-1)
        boxes = whole.unfold(0, BOX, BOX).unfold(1, BOX, BOX).unfold(2, BOX, BOX).reshape(-1, TILE)
        kept = max(1, math.ceil((1 - sparsity) * len(boxes)))
        return Tiles(torch.cat([runs, boxes]).to(device), len(runs), kept)


def attend_within(q: Tensor, k: Tensor, v: Tensor, live: Tensor, seen: Tensor) -> Tensor:
    """Tile i of `q` attends to the live rows of the tiles seen[i]. All three are [tiles, 64, channels]."""
    batch = max(1, GATHERED_VALUES // (seen.size(1) * k[0].numel()))
    results = []
    with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):  # cuDNN would make a plan for each shape.
        for queries, tiles in zip(torch.split(q, batch), torch.split(seen, batch), strict=True):
            keys, values, mask = (x[tiles].flatten(1, 2)[:, None] for x in (k, v, live))
            results.append(scaled_dot_product_attention(queries[:, None], keys, values, mask[:, None])[:, 0])
    return torch.cat(results)


def sparse_attention(q: Tensor, k: Tensor, v: Tensor, gate: Tensor, tiles: Tiles, rounding: Rounding) -> Tensor:
    """Each is [heads, rows, channels]. Tiles are pooled and chosen in float32, before any rounding."""
    live = tiles.rows >= 0
    slots = live.flatten().nonzero()[:, 0]
    slot_of_row = slots[tiles.rows.flatten()[slots].argsort()]
    prefix = torch.arange(tiles.prefix, device=q.device).expand(len(live) - tiles.prefix, -1)
    rounded = rounding(q, k, v)
    result = torch.empty_like(q)
    for head in range(len(q)):
        means = [(x[head][tiles.rows].float() * live[..., None]).sum(1) / live.sum(1, keepdim=True) for x in (q, k, v)]
        scores = means[0] @ means[1].T / math.sqrt(q.size(2))
        chosen = scores[tiles.prefix :, tiles.prefix :].topk(tiles.kept).indices + tiles.prefix
        coarse = (scores.softmax(1) @ means[2]).to(q.dtype)

        queries, keys, values = (x[head][tiles.rows] for x in rounded)
        early, all_keys, all_values = (
            x[None, None] for x in (queries[: tiles.prefix].flatten(0, 1), rounded[1][head], rounded[2][head])
        )
        of_prefix = scaled_dot_product_attention(early, all_keys, all_values)[0, 0]
        of_video = attend_within(queries[tiles.prefix :], keys, values, live, torch.cat([prefix, chosen], 1))
        fine = torch.cat([of_prefix, of_video.flatten(0, 1)])
        result[head] = fine[slot_of_row] + gate[head] * coarse[slot_of_row // TILE]
    return result


@dataclass(frozen=True)
class Processor:
    """Takes the place of diffusers' attention processor. Without tiles, attention is dense."""

    tiles: Tiles | None
    rounding: Rounding = lambda q, k, v: (q, k, v)

    def __call__(self, attn: Any, x: Tensor, rotary_emb: tuple[Tensor, Tensor], attention_mask: None) -> Any:
        def heads(layer: Any, norm: Any = None) -> Any:
            split = layer(x).unflatten(-1, (attn.heads, -1))
            return (_apply_rotary_emb(norm(split), *rotary_emb) if norm else split)[0].transpose(0, 1)

        q, k, v = heads(attn.to_q, attn.norm_q), heads(attn.to_k, attn.norm_k), heads(attn.to_v)
        if self.tiles:
            result = sparse_attention(q, k, v, heads(attn.to_gate_compress), self.tiles, self.rounding)
        else:
            q, k, v = self.rounding(q, k, v)
            result = scaled_dot_product_attention(q[None], k[None], v[None])[0]
        return attn.to_out[0](result.transpose(0, 1).flatten(1)[None])
