"""ops/pull-model, with the real hf tool, against a small hub on loopback."""

import hashlib
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from cluster import TINY

# One process, since the first run installs the hf tool.
pytestmark = [pytest.mark.engine, pytest.mark.xdist_group("pull-model")]

ROOT = Path(__file__).resolve().parents[2]
PINS = (ROOT / "workers/models/h3/pins.hpp").read_text()
(PINNED_COMMIT,) = re.findall(r'"([0-9a-f]{40})"', PINS)
PINNED_DIGESTS = dict(re.findall(r'"(FastVideo/[^"]+)",\s*\w+,\s*"([0-9a-f]{64})"', PINS))
COMMITS = {"main": "a" * 40, "v1": "b" * 40, "pinned": PINNED_COMMIT}


def files_under(folder):
    return {
        str(Path(parent, name).relative_to(folder)): Path(parent, name).read_bytes()
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    }


def with_unused_shard(files, folder):
    name = f"{folder}/model.safetensors.index.json"
    index = json.loads(files[name])
    for tensor in index["weight_map"]:
        if re.match(r"lm_head|model\.language_model\.(norm|layers\.5\d)\.", tensor):
            index["weight_map"][tensor] = "unused.safetensors"
    return files | {name: json.dumps(index).encode(), f"{folder}/unused.safetensors": b"unused"}


DIFFUSERS = with_unused_shard(files_under(TINY), "text_encoder")
DIFFUSERS["fastvideo_inference.json"] = b"{}"
ADAPTER = DIFFUSERS.pop("adapters/fast-h3.safetensors")
ORIGINAL = with_unused_shard(files_under(ROOT / "tests/fixtures/h3/tiny-original"), "FL2VA/text_encoder")
TRANSFORMER_REF = {name: DIFFUSERS.pop(name) for name in list(DIFFUSERS) if name.startswith("transformer_ref/")}
SHARED = {name: content for name, content in DIFFUSERS.items() if not name.startswith("transformer/")}
REF2VA = {name: name.encode() for name in ("Ref2VA/model_index.json", "Ref2VA/transformer/model.safetensors")}
REPOSITORY = DIFFUSERS | TRANSFORMER_REF | ORIGINAL | REF2VA | {"a.mp4": b"a", "Ref2VA/audio_vae/config.json": b"{}"}
REPOSITORY |= {name.split("/", 2)[2]: ADAPTER for name in PINNED_DIGESTS}
REPOSITORY |= {"ink/adapter_model.safetensors": ADAPTER, "ink/adapter_config.json": b'{"lora_alpha": 8}'}
RELEASED = "FastVideo/FastVideo-FastH3-4-step-Preview-v1-LoRA"

LTX = files_under(ROOT / "ops/models/tiny-ltx2")
UPSAMPLER = {name: content for name, content in LTX.items() if name.startswith("latent_upsampler/")}
REPOSITORIES = {
    "Test/H3": REPOSITORY,
    RELEASED: REPOSITORY,
    "Test/LTX": LTX | {"ltx-2.safetensors": b"a", "text_encoder/diffusion_pytorch_model.safetensors": b"a"},
    "diffusers/LTX-2.3-Distilled-Diffusers": {name: LTX[name] for name in LTX.keys() - UPSAMPLER.keys()},
    "dg845/LTX-2.3-Spatial-Upsampler-Diffusers": UPSAMPLER | {"vae/config.json": b"{}"},
}


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        path = unquote(urlsplit(self.path).path)
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        model, kind, revision, name = match.groups() if match else ("", "", "", "")
        commit = COMMITS.get(revision, revision)
        files = REPOSITORIES.get(model)
        if not files or commit not in COMMITS.values():
            self.send_error(404)
            return b""
        tree = [
            {"type": "file", "path": file, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for file, content in files.items()
        ]
        info = {"id": model, "sha": commit, "siblings": [{"rfilename": file} for file in files]}
        body = files[name] if kind == "resolve" else json.dumps(tree if kind == "tree" else info).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())


@pytest.fixture
def pull(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_UPDATE_CHECK": "1",
            "NO_PROXY": "127.0.0.1",
        }
        yield lambda *arguments, script=ROOT / "ops/pull-model": subprocess.run(
            [script, *arguments], env=environment, capture_output=True, text=True
        )
        hub.shutdown()


@pytest.mark.parametrize(
    ("arguments", "revision", "layout"),
    [
        ([], "main", DIFFUSERS),
        (["--layout", "original", "--revision=v1"], "v1", ORIGINAL),
        (["--profile", "h3-ref"], "main", SHARED | TRANSFORMER_REF),
        (["--layout", "original", "--profile", "h3,h3-ref"], "main", ORIGINAL | REF2VA),
    ],
    ids=["diffusers", "original", "references", "both"],
)
def test_fetches_just_the_needed_files_at_the_revision(pull, tmp_path, arguments, revision, layout):
    result = pull("Test/H3", *arguments)

    assert result.returncode == 0, result.stderr
    repository = tmp_path / "hub/models--Test--H3"
    snapshot = repository / "snapshots" / COMMITS[revision]
    assert result.stdout == f"{snapshot}\n"
    assert (repository / "refs" / revision).read_text() == COMMITS[revision]
    assert f"--revision {COMMITS[revision]}" in result.stderr
    assert set(files_under(snapshot)) == {name for name in layout if not name.endswith(("unused.safetensors", ".yaml"))}


@pytest.mark.parametrize(
    ("name", "layout"), [("diffusers", DIFFUSERS), ("original", ORIGINAL)], ids=["diffusers", "original"]
)
def test_leaves_out_the_transformer_s_weights_for_a_user_who_has_a_file(pull, name, layout):
    result = pull("Test/H3", "--layout", name, "--without-transformer")

    assert result.returncode == 0, result.stderr
    assert "--transformer FILE" in result.stderr
    unwanted = re.compile(r".*(transformer/.*\.safetensors|unused\.safetensors|\.yaml)")
    assert set(files_under(Path(result.stdout.strip()))) == {file for file in layout if not unwanted.fullmatch(file)}


@pytest.mark.parametrize("model", [["Test/LTX"], []], ids=["with its upsampler", "the release"])
def test_fetches_ltx_2_with_an_upsampler_however_often_it_is_run(pull, model):
    for _ in range(2):
        result = pull(*model, "--profile", "ltx-2")

        assert result.returncode == 0, result.stderr
        assert files_under(Path(result.stdout.strip())) == LTX


def test_says_that_ltx_2_without_an_upsampler_has_one_stage(pull):
    result = pull("diffusers/LTX-2.3-Distilled-Diffusers", "--profile", "ltx-2.0")

    assert result.returncode == 0, result.stderr
    assert "will run in one stage" in result.stderr


VSA = "vsa-datafree/adapter_model.safetensors"
SNAPSHOTS = f"hub/models--{RELEASED.replace('/', '--')}/snapshots"


def test_fetches_the_pinned_adapter_of_fast_h3_and_nothing_else(pull, tmp_path):
    # No small file has the release's digest, so this copy of the script pins the small one.
    script = tmp_path / "ops/pull-model"
    script.parent.mkdir()
    (script.parent / "dev").symlink_to(ROOT / "ops/dev")
    text = (ROOT / "ops/pull-model").read_text()
    script.write_text(text.replace(PINNED_DIGESTS[f"{RELEASED}/{VSA}"], hashlib.sha256(ADAPTER).hexdigest()))
    script.chmod(0o755)
    snapshot = tmp_path / SNAPSHOTS / PINNED_COMMIT

    result = pull("--adapter", "fast-h3", script=script)
    assert (result.returncode, result.stdout) == (0, f"{snapshot / VSA}\n"), result.stderr
    assert files_under(snapshot) == {VSA: ADAPTER}

    (snapshot / VSA).write_bytes(ADAPTER[::-1])
    result = pull("--adapter", "fast-h3", script=script)
    assert (result.returncode, result.stdout) == (1, "")
    Path(re.search(r"Delete (\S+) and run this again", result.stderr)[1]).unlink()
    assert pull("--adapter", "fast-h3", script=script).returncode == 0


def test_has_the_engine_s_pins_and_refuses_any_other_file(pull):
    assert len(PINNED_DIGESTS) == 4
    for name, digest in PINNED_DIGESTS.items():
        result = pull("--adapter", name)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"at {PINNED_COMMIT}" in result.stderr
        assert f"{hashlib.sha256(ADAPTER).hexdigest()}, but is pinned to {digest}" in result.stderr


@pytest.mark.parametrize("arguments", [["fast-h3", "--revision", "v1"], [f"{RELEASED}/{VSA}@v1"]])
def test_takes_another_revision_on_purpose_and_names_its_commit(pull, tmp_path, arguments):
    result = pull("--adapter", *arguments)

    assert (result.returncode, result.stdout) == (0, f"{tmp_path / SNAPSHOTS / COMMITS['v1'] / VSA}\n"), result.stderr
    assert f"--adapter {RELEASED}/{VSA}@{COMMITS['v1']} " in result.stderr


def test_fetches_an_adapter_with_the_settings_that_hold_its_alpha(pull, tmp_path):
    result = pull("--adapter", "Test/H3/ink/adapter_model.safetensors")

    assert result.returncode == 0, result.stderr
    snapshot = tmp_path / "hub/models--Test--H3/snapshots" / COMMITS["main"]
    assert set(files_under(snapshot)) == {"ink/adapter_model.safetensors", "ink/adapter_config.json"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["Test/H3", "--revision", "v9"], "could not fetch Test/H3 at v9"),
        (["--revision"], "--revision needs a value"),
        (["--layout", "gguf"], "diffusers or original"),
        (["--adapter", "Test/H3"], "owner/name/file.safetensors"),
        (["--adapter=Test/H3/a.safetensors", "--revision", "v9"], "could not fetch Test/H3/a.safetensors at v9"),
        (["--adapter", "fast-h3@v1", "--revision", "main"], "not both"),
        (["Test/H3", "--adapter", "fast-h3"], "in two runs"),
        (["--profile", "h3,ltx-2"], "fetch it in another run"),
        (["--profile", "ltx-2", "--layout", "original"], "only in the diffusers layout"),
        (["--upsampler", "Test/LTX"], "is for --profile ltx-2"),
        (["--profile", "ltx-2", "--upsampler", "Test/H3"], "Test/H3 has no latent_upsampler/"),
        (["Test/H3", "--profile", "ltx-2"], "Test/H3 at main"),
    ],
)
def test_says_what_is_wrong(pull, arguments, complaint):
    result = pull(*arguments)

    assert result.returncode == 1
    assert complaint in result.stderr
