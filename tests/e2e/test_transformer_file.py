"""--transformer, as a user of ComfyUI's file meets it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cluster import TINY
from command import backlot

SHARDS = Path(__file__).parents[1] / "fixtures/h3/tiny-original/FL2VA/transformer"
HEADS = 4


@pytest.fixture
def comfy_file(tmp_path):
    """The small checkpoint's shards joined, with the rows of qkv_proj stacked."""
    header, data = {}, b""
    for shard in sorted(SHARDS.glob("*.safetensors")):
        content = shard.read_bytes()
        start = 8 + int.from_bytes(content[:8], "little")
        for name, entry in json.loads(content[8:start]).items():
            if name == "__metadata__":
                continue
            values = content[start:][slice(*entry["data_offsets"])]
            if "qkv_proj" in name:
                values = np.frombuffer(values, np.uint8).reshape(HEADS, 3, -1).swapaxes(0, 1).tobytes()
            header[name] = entry | {"data_offsets": [len(data), len(data) + len(values)]}
            data += values
    text = json.dumps(header).encode()
    path = tmp_path / "minimax_h3_fl2va_bf16.safetensors"
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


@pytest.mark.engine
def test_a_file_serves_with_a_checkpoint_that_has_no_transformer(cluster, comfy_file, tmp_path):
    model = shutil.copytree(TINY, tmp_path / "rest", ignore=shutil.ignore_patterns("transformer*"))
    cluster.flags = ["--model", model, "--device", "cpu"]

    examined = backlot(
        "doctor", "--json", "--data-dir", tmp_path / "data", *cluster.flags, BACKLOT_TRANSFORMER=comfy_file
    )
    (checkpoint,) = [each for each in json.loads(examined.stdout)["findings"] if each["check"] == "checkpoint"]
    assert f"counting those of {comfy_file} (not quantised)" in checkpoint["found"]

    api = cluster.serve("--transformer", comfy_file)
    video = api.await_end(api.submit(size="64x64", num_inference_steps=1))
    assert video["status"] == "completed"
    assert video["provenance"]["weights"] == f"rest with {comfy_file.name}"


def test_each_profile_may_name_its_own_file_and_the_flag_is_for_the_others(cluster, tmp_path):
    (tmp_path / "backlot.toml").write_text('[profiles.own]\ntransformer = "/models/own.safetensors"\n')
    profiles = [word for name in ("h3", "own", "ltx-2") for word in ("--profile", name)]
    api = cluster.serve("--config", tmp_path / "backlot.toml", *profiles, "--transformer", "/models/flag.safetensors")

    weights = [api.await_end(api.submit(model=name))["provenance"]["weights"] for name in ("h3", "own", "ltx-2")]
    assert weights == ["none with flag.safetensors", "none with own.safetensors", "none"]


@pytest.mark.parametrize(
    ("profiles", "remedy"),
    [
        (["--profile", "ltx-2"], "--transformer is for MiniMax-H3"),
        (["--profile", "h3", "--profile", "h3-ref"], "set transformer under [profiles.NAME]"),
    ],
)
def test_a_flag_that_suits_no_one_transformer_is_refused(tmp_path, profiles, remedy):
    result = backlot("serve", "--data-dir", tmp_path, "--transformer", "a.safetensors", *profiles)
    assert result.returncode == 1
    assert remedy in result.stderr
