"""What a release left in mid-work opens whole in this one. Add a folder with each release, and edit none."""

import hashlib
import json
import subprocess
import tarfile

import pytest
from cluster import BIN, ROOT, TINY, Api
from command import backlot
from films import content
from media import pictures, probe, save, sound

RELEASES = sorted((ROOT / "tests/fixtures/releases").iterdir())
by_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def same_rounding(monkeypatch):
    """One last bit can turn the AAC encoder's choices for seconds on, so every processor must run the same kernels."""
    for name, value in {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_CBWR": "COMPATIBLE"}.items():
        monkeypatch.setenv(name, value)


def mean_distance(ours, theirs):
    return sum(abs(a - b) for a, b in zip(ours, theirs, strict=True)) / len(theirs)


def luma(video):
    return b"".join(pictures(video, 96 * 64))


def assert_same_extension(ours, theirs, earlier):
    """Release 84991ea encoded the whole again. The new parts may differ by no more than that cost the earlier one."""
    for samples_of, at_the_join in ((luma, 0), (sound, 4000)):
        got, want, before = samples_of(ours), samples_of(theirs), samples_of(earlier)
        end, start = len(before) - at_the_join, len(before) + at_the_join
        assert got[:end] == before[:end]
        assert mean_distance(got[start:], want[start:]) < mean_distance(want[:end], before[:end])


@pytest.mark.engine
@pytest.mark.usefixtures("all_cores", "same_rounding")
@by_release
def test_a_release_s_data_folder_opens_and_its_unfinished_jobs_give_the_same_clips(release, tmp_path):
    facts = json.loads((release / "facts.json").read_text())
    with tarfile.open(release / "data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    flags = ["--port", "0", "--data-dir", tmp_path / "data", "--model", TINY, "--admin-key", facts["admin_key"]]
    api = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")
    try:
        before = facts["completed"]
        link = before["data"][0]["url"].removeprefix("http://127.0.0.1:8000")
        assert hashlib.sha256(api.http.get(link).content).hexdigest() == facts["sha256"]
        assert api.http.get(f"/v1/videos/{before['id']}").status_code == 401

        api.http.headers["Authorization"] = f"Bearer {facts['key']}"
        now = api.job(before["id"])
        assert {name for name in before if now[name] != before[name]} == {"data", "expires_at"}
        assert api.job(facts["cancelled"])["error"]["code"] == "cancelled"
        wav = probe(save(tmp_path, content(api, before["id"], "audio")))["audio"]
        assert float(wav["duration"]) == pytest.approx(float(before["seconds"]), abs=1e-3)
        assert content(api, before["id"], "last_frame").startswith(b"\x89PNG")

        for name, job in facts["unfinished"].items():
            path, request = facts["requests"][name]
            key = {"Idempotency-Key": name}
            assert api.http.post(path, json=request, headers=key).json()["id"] == job
            assert api.http.post(path, json=request | {"prompt": "Another."}, headers=key).status_code == 422

        for name, job in facts["unfinished"].items():
            api.await_end(job, 300)
            ours, theirs = api.video(job), (release / f"{name}.mp4").read_bytes()
            if earlier := api.job(job).get("extended_from_video_id"):
                assert_same_extension(ours, theirs, api.video(earlier))
                continue
            # Other kernels made the release's clips: up to 0.008 and 3e-6 away. Another clip is 37 and 0.08 away.
            assert mean_distance(luma(ours), luma(theirs)) < 0.25
            assert mean_distance(sound(ours)[: len(sound(theirs))], sound(theirs)) < 1e-4
        interrupted = facts["unfinished"]["interrupted"]
        assert f"{interrupted}: resuming after step 44" in api.log
        api.http.headers["Authorization"] = f"Bearer {facts['admin_key']}"
        assert len(api.history(interrupted, "granted")) == 2
        audit = [BIN / "backlot-audit", f"unix://{tmp_path}/data/redis/redis.sock"]
        subprocess.run(audit, check=True)
    finally:
        api.terminate()


@by_release
def test_a_release_s_routes_and_flags_are_still_there(release, api):
    facts = json.loads((release / "facts.json").read_text())
    paths = api.get("/openapi.json")["paths"]
    for path, methods in facts["routes"].items():
        assert set(methods) <= set(paths[path])
    for command, flags in facts["flags"].items():
        assert [flag for flag in flags if flag not in backlot(command, "--help").stdout] == []


@by_release
def test_a_release_s_data_folder_can_be_backed_up_and_restored(release, tmp_path):
    facts = json.loads((release / "facts.json").read_text())
    with tarfile.open(release / "data.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for command, data in (("backup", "data"), ("restore", "restored")):
        result = backlot(command, tmp_path / "backup", "--data-dir", tmp_path / data)
        assert result.returncode == 0, result.stderr

    def objects(data):
        return {path.relative_to(data): path.read_bytes() for path in data.glob("objects/jobs/*/*")}

    assert objects(tmp_path / "restored") == objects(tmp_path / "data")
    flags = ["--port", "0", "--data-dir", tmp_path / "restored", "--backend", "null"]
    api = Api([BIN / "backlot", "serve", *flags], tmp_path / "log")
    try:
        api.http.headers["Authorization"] = f"Bearer {facts['key']}"
        assert hashlib.sha256(api.video(facts["completed"]["id"])).hexdigest() == facts["sha256"]
    finally:
        api.terminate()
