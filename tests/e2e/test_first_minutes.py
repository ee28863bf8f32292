"""`backlot serve` with no flags, as a newcomer meets it."""

import pytest
from cluster import BIN, Api
from command import run
from media import probe


@pytest.mark.engine
@pytest.mark.alone
def test_the_front_page_s_command_makes_a_demo_clip(tmp_path, page):
    api = Api([BIN / "backlot", "serve", "--port", "0", "--data-dir", tmp_path / "data"], tmp_path / "log")
    try:
        early = api.http.post("/v1/videos", json={"prompt": "a", "aspect_ratio": "9:16"}).json()
        assert (early["size"], early["num_inference_steps"]) == ("256x448", 12)
        assert [warning["code"] for warning in early["warnings"]] == ["demo_model"]
        api.http.delete(f"/v1/videos/{early['id']}")

        page.goto(api.await_log(r"open (\S+) for the studio")[1])
        assert "demo model" in page.inner_text("main")
        result = run("sh", "-c", page.inner_text("#curl"), cwd=tmp_path, no_proxy="*")
        assert result.returncode == 0, result.stderr
        for name, title in [("Studio", "backlot studio"), ("Console", "backlot")]:
            page.goto(api.url)
            page.get_by_role("link", name=name).click()
            assert title in page.title()

        picture = probe(tmp_path / "clip.mp4")["video"]
        assert (picture["width"], picture["height"]) == (448, 256)
        (job,) = api.get("/v1/videos")["data"]
        assert ([warning["code"] for warning in job["warnings"]], job["synthetic"]) == (["demo_model"], False)
    finally:
        api.terminate()


def test_the_front_page_asks_for_a_key_where_one_is_needed_and_repeats_no_hostile_name(cluster):
    api = cluster.serve("--no-workers", "--api-key", "sesame")
    text = api.http.get("/").text
    assert f"curl --fail '{api.url}/v1/videos/sync' -H \"Authorization: Bearer $BACKLOT_API_KEY\"" in text
    assert "sesame" not in text
    assert "reboot" not in api.http.get("/", headers={"Host": "a';reboot;'<b>"}).text
