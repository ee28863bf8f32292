"""comfyui_nodes.py URL KEY CALLS runs SGLang's nodes as ComfyUI would, and prints what each gave.

CALLS is a JSON object of [node, inputs]. ComfyUI is not on PyPI, so what the nodes use of it are stand-ins.
"""

import importlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from PIL import Image


def stand_in(name, **members):
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(members)
    return module


def load_nodes():
    stand_in("folder_paths", get_temp_directory=os.getcwd)
    stand_in("comfy_api", input=stand_in("comfy_api.input", VideoInput=object))
    stand_in(
        "comfy",
        utils=stand_in("comfy.utils", ProgressBar=lambda total: SimpleNamespace(update_absolute=lambda done: None)),
        model_management=stand_in(
            "comfy.model_management",
            InterruptProcessingException=InterruptedError,
            throw_exception_if_processing_interrupted=lambda: None,
        ),
    )
    return importlib.import_module("sglang.multimodal_gen.apps.ComfyUI_SGLDiffusion").NODE_CLASS_MAPPINGS


def loaded(kind, value):
    """What ComfyUI's own nodes make of a file."""
    if kind == "IMAGE":
        return torch.from_numpy(np.array(Image.open(value).convert("RGB"))).float()[None] / 255
    if kind == "VIDEO":
        return SimpleNamespace(save_to=lambda path: os.link(value, path))
    return value


def run(node, inputs):
    """An input that is not given has the value that its widget starts with."""
    declared = node.INPUT_TYPES()["required"] | node.INPUT_TYPES()["optional"]
    defaults = {name: spec[1]["default"] for name, spec in declared.items() if spec[1:] and "default" in spec[1]}
    given = {name: loaded(declared[name][0], value) for name, value in inputs.items()}
    return dict(zip(node.RETURN_NAMES, getattr(node(), node.FUNCTION)(**defaults | given), strict=True))


def main(url, key, calls):
    nodes = load_nodes()
    server = run(nodes["SGLDiffusionServerModel"], {"base_url": url, "api_key": key})

    def outcome(call):
        try:
            outputs = run(nodes[call[0]], call[1] | {"sgld_client": server["sgld_client"]})
        except RuntimeError as error:
            return {"error": str(error)}
        return {name: value for name, value in outputs.items() if isinstance(value, str)}

    calls = json.loads(calls)
    with ThreadPoolExecutor(len(calls)) as pool:  # A node sleeps for 5 s between its polls.
        outcomes = dict(zip(calls, pool.map(outcome, calls.values()), strict=True))
    print(json.dumps(outcomes | {"model_info": server["model_info"]}))


main(*sys.argv[1:])
