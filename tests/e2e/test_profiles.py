"""Several profiles from one deployment. The null backend reports its recipe's ladder, shifts and adapter."""

import subprocess

import pytest
from cluster import BIN, DEMO, Api, clean_environment, wait_for
from command import admin

BOTH = ["--profile", "h3", "--profile", "fast-h3"]


def post(api, **fields):
    return api.http.post("/v1/videos", json={"prompt": "a ball", "size": "64x64"} | fields)


def configured(tmp_path, text):
    (tmp_path / "backlot.toml").write_text(text)
    return ["--config", tmp_path / "backlot.toml"]


def test_model_picks_the_profile_and_the_first_is_the_default(cluster):
    api = cluster.serve("--no-workers", "--profile", "fast-h3", "--profile", "h3")
    listed = {model["id"]: model["profile"] for model in api.get("/v1/models")["data"]}
    assert (listed["fast-h3"], listed["MiniMaxAI/MiniMax-H3"], listed["h3"]) == ("fast-h3", "fast-h3", "h3")

    assert post(api).json()["num_inference_steps"] == 4
    assert post(api, model="h3").json()["num_inference_steps"] == 50
    points = post(api, num_inference_steps=5).json()
    assert (points["num_inference_steps"], points["warnings"][0]["code"]) == (4, "steps_adjusted")
    assert post(api, num_inference_steps=50).status_code == 400
    for change in ({"lora": {"path": "other"}}, {"adapter": "other"}, {"lora_scale": 0}):
        assert "loras" in post(api, **change).json()["message"]


def test_a_model_takes_what_its_description_offers(cluster):
    api = cluster.serve("--no-workers", "--profile", "h3,fast-h3,h3-ref,ltx-2")
    inputs = {name: list(api.get(f"/v1/models/{name}")["inputs"].values()) for name in ("h3", "h3-ref", "ltx-2")}
    assert inputs == {"h3": [1, 1, 4, 0], "h3-ref": [0, 0, 4, 12], "ltx-2": [1, 0, 4, 0]}
    tables = [api.get(f"/v1/models/{name}")["parameters"] for name in ("h3", "fast-h3", "ltx-2")]
    names = [[row["name"] for row in table] for table in tables]
    shifts = ["flow_shift", "audio_flow_shift"]
    assert names == [[*shifts, "step_skipping", "sampler"], shifts, ["refine_steps"]]

    def made(**fields):
        return api.http.post("/v1/videos", json={"prompt": "a"} | fields).raise_for_status().json()

    for name in ("h3", "fast-h3", "ltx-2"):
        model, usual = api.get(f"/v1/models/{name}"), made(model=name)
        defaults = {row["name"]: row["default"] for row in model["parameters"] if row["default"] is not None}
        defaults |= {field: model[field]["default"] for field in ("num_frames", "num_inference_steps")}
        assert usual == usual | defaults | {"size": model["size"], "fps": model["fps"][0]}
        for row in model["sizes"]:
            video = made(model=name, size=row["size"], aspect_ratio=row["aspect_ratio"])
            assert (video["size"], video["warnings"]) == (row["size"], [])
        for field in ("num_frames", "num_inference_steps"):
            made(model=name, **{field: model[field]["minimum"]})
            assert made(model=name, **{field: model[field]["maximum"]})[field] == model[field]["maximum"]


def test_one_group_serves_two_profiles_with_one_reload_for_each_batch(cluster):
    cluster.lease = 60  # The least that a turn lasts.
    api = cluster.serve("--no-workers", *BOTH)
    jobs = [api.submit(model=model, num_inference_steps=4) for model in ["h3", "fast-h3"] * 3]
    worker = cluster.worker(*BOTH)
    assert {api.await_end(job)["status"] for job in jobs} == {"completed"}
    assert worker.log.count("reloading for") == 1
    assert api.groups()[0]["restarts"] == 0
    cluster.await_rest()


def test_a_high_job_takes_the_group_from_another_profile_which_then_resumes(cluster):
    api = cluster.serve(*BOTH)
    unhurried = api.submit("step_ms=100", num_inference_steps=40)
    api.await_job(unhurried, lambda job: job["step"] >= 1)
    urgent = api.submit(model="fast-h3", num_inference_steps=4, priority="high")

    assert api.video(unhurried) == api.video(api.submit(num_inference_steps=40))
    assert api.history(unhurried, "handed_back")[0]["error"]["code"] == "preempted"
    assert api.history(urgent, "succeeded")[0]["order"] < api.history(unhurried, "succeeded")[0]["order"]
    assert api.log.count("reloading for") == 2


def test_a_profile_that_cannot_load_leaves_the_group_to_the_others_and_is_tried_again(cluster, tmp_path):
    adapter = tmp_path / "adapter.safetensors"
    cluster.lease = 1
    api = cluster.serve(*BOTH, "--adapter", adapter, "--adapter-strength", "0.5")
    stuck = api.submit(model="fast-h3", num_inference_steps=4, priority="high")
    wait_for(lambda: any("cannot load fast-h3" in group["detail"] for group in api.groups()), "the failure")
    assert api.await_end(api.submit())["status"] == "completed"
    assert api.job(stuck)["status"] == "queued"

    adapter.touch()
    assert api.await_end(stuck)["status"] == "completed"
    assert api.groups()[0]["model"]["fingerprint"] == f"null+{adapter.name}*0.5"


def test_an_operator_s_profile_sets_the_defaults_and_a_worker_s_model_refines_them(cluster, tmp_path):
    shared = (
        'profile = ["draft", "h3"]\n[profiles.draft]\naliases = ["Draft"]\nsize = "96x64"\nseconds = 4\nsteps = 2\n'
    )
    api = cluster.serve("--no-workers", *configured(tmp_path, shared))
    job = post(api, size=None).json()
    assert (job["model"], job["size"], job["num_frames"], job["num_inference_steps"]) == ("Draft", "96x64", 107, 2)
    api.http.delete(f"/v1/videos/{job['id']}")

    cluster.worker(*configured(tmp_path, shared.replace("steps = 2", "ladder = [1, 0.6, 0.2]\nflow_shift = 6")))
    api.await_ready()
    wait_for(lambda: post(api, num_inference_steps=9).status_code == 400, "the API to hear of the ladder")
    assert api.await_end(api.submit(model="h3", priority="high"))["flow_shift"] == 12
    job = api.await_end(post(api).json()["id"])
    assert (job["status"], job["num_inference_steps"], job["flow_shift"]) == ("completed", 3, 6)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("[profiles.a]\nstep = 4", "line 2: a profile has no key 'step'"),
        ("[profiles.a]\nladder = [0.5, 1]", "falling"),
        ("[profiles.a]\nladder = [1, 0.5]\nsteps = 3", "the length of the ladder"),
        ('[profiles.a]\nsize = "1920x1080"', "no larger in area"),
        ('[profiles.a]\nbase = "b"', "h3 or fast-h3"),
        ("[profile.a]\nsteps = 4", "[profiles.NAME]"),
        ('profile = ["h3", "a"]\nadapter = "x"\n[profiles.a]', "any of these profiles"),
        ("adapter-strength = 0.5", "need an --adapter"),
    ],
)
def test_a_mistaken_profile_is_refused_with_the_remedy(tmp_path, text, remedy):
    flags = ["--backend", "null", "--port", "0", "--data-dir", tmp_path, *configured(tmp_path, text)]
    result = subprocess.run(
        [BIN / "backlot", "serve", *flags], capture_output=True, text=True, env=clean_environment(), timeout=60
    )
    assert result.returncode in (1, 2)
    assert remedy in result.stderr


@pytest.mark.engine
def test_the_bundled_models_are_announced_and_bring_their_own_defaults(cluster):
    def defaults(api, model):
        job = api.http.post("/v1/videos", json={"prompt": "a", "model": model}).raise_for_status().json()
        api.http.delete(f"/v1/videos/{job['id']}")
        return job["size"], job["num_inference_steps"]

    flags = ["--device", "cpu", "--profile", "h3", "--profile", "fast-h3"]
    own_data = ["--port", "0", "--data-dir", cluster.folder / "own"]
    cluster.nodes.append(bundled := Api([BIN / "backlot", "serve", *own_data, *flags], cluster.folder / "log"))
    assert (defaults(bundled, "h3"), defaults(bundled, "fast-h3")) == (("448x256", 12), ("448x256", 4))
    assert "demo model" in bundled.log
    assert "fast-h3 runs a small checkpoint with random weights" in bundled.log
    assert bundled.terminate() == 0

    cluster.flags, cluster.lease = ["--device", "cpu"], 10
    api_alone = cluster.serve("--no-workers")
    admin(api_alone, "queue", "pause")
    assert defaults(api_alone, "h3") == ("1344x768", 50)
    assert "not MiniMax-H3" not in api_alone.log
    cluster.worker("--model", DEMO)
    wait_for(lambda: defaults(api_alone, "h3") == ("448x256", 12), "the worker's model to be heard of")
