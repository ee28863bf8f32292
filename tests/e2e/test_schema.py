"""The server against its own schema, with requests that schemathesis makes up."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from cluster import ROOT, clean_environment
from image_host import IMAGES

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance"


def test_the_served_schema_is_the_file_with_the_rules_of_its_models(api):
    served, written = api.get("/openapi.json"), yaml.safe_load((ROOT / "api/openapi.yaml").read_text())
    schemas = served["components"]["schemas"]
    assert (schemas["Frames"]["minimum"], schemas["Frames"]["maximum"], schemas["Fps"]["maximum"]) == (96, 362, 24)
    for name in ("Submission", "Video"):
        fields = schemas[name]["properties"]
        for shift in ("flow_shift", "audio_flow_shift"):
            assert fields.pop(shift)["exclusiveMinimum"] == 0
        assert fields.pop("step_skipping")["type"] == "boolean"
        assert fields.pop("sampler")["enum"] == ["euler", "res_multistep"]
        assert fields.pop("reference_resize_mode")["enum"] == ["diffusers", "max", "match"]
    for name in ("Side", "Seconds", "Frames", "Fps"):
        schemas[name] = {key: schemas[name][key] for key in written["components"]["schemas"][name]}
    assert served == written


@pytest.mark.longest
def test_generated_requests_get_the_replies_that_the_schema_promises(api, tmp_path):
    api.await_ready()
    job = api.await_end(api.submit())["id"]
    image = base64.b64encode((IMAGES / "square.webp").read_bytes()).decode()
    environment = clean_environment(
        SCHEMATHESIS_HOOKS=str(Path(__file__).with_name("schema_hooks.py")), FINISHED_JOB=job, IMAGE=image, no_proxy="*"
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
    command += ["--checks", f"{CHECKS},response_schema_conformance", "--phases", "examples,fuzzing", "--seed", "1"]
    command += ["--max-examples", "25", "--generation-database", "none", "--suppress-health-check", "all"]
    command += ["--request-timeout", "120"]  # A blocking request waits for all the jobs before it.
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(api.get("/v1/videos")["data"]) > 5  # Some of the requests were good ones.
