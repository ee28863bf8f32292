"""Puts a checkpoint's weights into a large module, of which only one block at a time need fit on the device.

from_pretrained would not do: the transformer takes 124 GiB in float32, and ops/pull-model leaves out the files of the
text encoder's unused layers.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from verify.case import CannotVerify

Reader = Callable[[str], Tensor]

# What FastVideo's adapters hold for a parameter, by the end of its name.
CHANGES = {".weight": (".lora_A.weight", ".lora_B.weight", ".diff", ".set_weight"), ".bias": (".diff_b",)}


def opened(file: Path) -> Any:
    return safe_open(file, "pt")


def check_adapter(file: Path) -> None:
    endings = tuple(ending for each in CHANGES.values() for ending in each)
    adapter = opened(file)
    names = adapter.keys()
    if (adapter.metadata() or {}).get("format") != "fastvideo-lora-v2" or not all(n.endswith(endings) for n in names):
        raise CannotVerify(f"{file} is not in FastVideo's format, the only one that is merged for diffusers")


class Weights:
    """`stem`.safetensors or the shards that its index names, plus FastVideo's adapters at full strength."""

    def __init__(self, stem: Path, device: torch.device, adapters: Sequence[Path] = ()) -> None:
        self._device = device
        self._adapters = [opened(file) for file in adapters]
        self._open: dict[Path, Any] = {}
        index = stem.with_name(stem.name + ".safetensors.index.json")
        if index.exists():
            shards = json.loads(index.read_text())["weight_map"]
            self._files = {name: stem.with_name(shard) for name, shard in shards.items()}
        else:
            single = stem.with_name(stem.name + ".safetensors")
            self._files = dict.fromkeys(opened(single).keys(), single)

    def __call__(self, name: str) -> Tensor:
        """On the device, in float32 if an adapter changes it."""
        weight = self._stored(name) if name in self._files else None
        module, _, kind = name.rpartition(".")
        for adapter in self._adapters:
            names = set(adapter.keys())
            change = {
                ending: adapter.get_tensor(module + ending).to(self._device).float()
                for ending in CHANGES.get("." + kind, ())
                if module + ending in names
            }
            weight = change.pop(".set_weight", weight)
            if ".lora_A.weight" in change:
                change["product"] = change.pop(".lora_B.weight") @ change.pop(".lora_A.weight")
            if weight is not None:
                weight = sum(change.values(), weight)
        if weight is None:
            raise CannotVerify(f"the checkpoint has no tensor {name}; fetch it again with ops/pull-model")
        return weight

    def _stored(self, name: str) -> Tensor:
        file = self._files[name]
        if file not in self._open:
            self._open[file] = opened(file)
        return torch.as_tensor(self._open[file].get_tensor(name), device=self._device)


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def fill(
    model: nn.Module,
    blocks: Iterable[nn.Module],
    read: Reader,
    dtype_of: Callable[[str], torch.dtype],
    device: torch.device,
    room: int,
) -> None:
    """Gives values to an empty model. The blocks beyond `room` bytes read theirs each time that they run."""
    names = {id(parameter): name for name, parameter in model.named_parameters()}
    in_blocks: set[str] = set()

    def assign(module: nn.Module, wanted: dict[str, str]) -> None:
        values = {own: read(name).to(dtype_of(name)) for own, name in wanted.items()}
        module.load_state_dict(values, strict=False, assign=True)

    def empty(block: nn.Module, *_: object) -> None:
        block.load_state_dict({own: value.to("meta") for own, value in block.named_parameters()}, assign=True)

    for block in blocks:
        wanted = {own: names[id(parameter)] for own, parameter in block.named_parameters()}
        in_blocks.update(wanted.values())
        room -= sum(value.numel() * dtype_of(wanted[own]).itemsize for own, value in block.named_parameters())
        if room >= 0:
            assign(block, wanted)
        else:
            block.register_forward_pre_hook(lambda module, _, wanted=wanted: assign(module, wanted))
            block.register_forward_hook(empty)
    assign(model, {name: name for name in names.values() if name not in in_blocks})
    for module in model.modules():
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.to(device))
    model.eval()
