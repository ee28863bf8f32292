"""What an operator is told of an adapter whose scale is in doubt."""

import json
from pathlib import Path

import pytest
from cluster import TINY
from command import backlot

pytestmark = pytest.mark.engine

ADAPTERS = Path(__file__).parents[1] / "fixtures/h3/adapters"
ON_TINY = ["--model", TINY, "--device", "cpu"]


def examine(tmp_path, *flags):
    result = backlot("doctor", "--json", "--data-dir", tmp_path / "data", *ON_TINY, *flags)
    return {finding["check"]: finding for finding in json.loads(result.stdout)["findings"]}


def test_doctor_warns_of_an_assumed_alpha(tmp_path):
    adapter = ["--adapter", ADAPTERS / "no-alpha.safetensors"]
    finding = examine(tmp_path, *adapter)["adapter"]
    assert finding["health"] == "warning"
    assert "states no alpha, so the rank (16) is assumed" in finding["found"]
    assert "--adapter-alpha" in finding["remedy"]
    assert "adapter" not in examine(tmp_path, *adapter, "--adapter-alpha", 1)


def test_settings_that_contradict_the_tensors_stop_the_start(tmp_path):
    clip = tmp_path / "clip.mp4"
    command = ["generate", "a ball", "-o", clip, "--size", "64x64", "--steps", 1, *ON_TINY]
    command += ["--adapter", ADAPTERS / "mixed-ranks"]
    refused = backlot(*command)
    assert refused.returncode != 0
    assert "mlp.fc2.lora_A.weight' has rank 1, but 'r' in adapter_config.json gives the rank as 3" in refused.stderr
    assert "--adapter-alpha" in refused.stderr
    assert not clip.exists()

    assert backlot(*command, "--adapter-alpha", 1).returncode == 0
    assert clip.exists()


def test_doctor_names_both_fast_h3_and_a_style(tmp_path):
    found = examine(tmp_path, "--profile", "fast-h3", "--adapter", ADAPTERS / "kohya.safetensors")["checkpoint"][
        "found"
    ]
    assert "kohya.safetensors on top of " in found
    assert "fast-h3.safetensors; attention is sparse" in found
