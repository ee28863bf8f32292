"""Copies of a checkpoint in which something is a little wrong."""

import shutil

from safetensors.torch import load_file, save_file


def with_tensors_scaled(model, copy, gains):
    """`gains` is by a part's folder and a tensor's name, as in "vae/quant_conv.weight"."""
    shutil.copytree(model, copy)
    for file in copy.glob("*/*.safetensors"):
        weights = load_file(file)
        keys = {name: f"{file.parent.name}/{name}" for name in weights}
        if gains.keys() & keys.values():
            save_file({name: value * gains.get(keys[name], 1) for name, value in weights.items()}, file)
    return copy
