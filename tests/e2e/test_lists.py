"""The filters of GET /v1/videos, as clients use them."""

import json
import sys
from datetime import UTC, datetime

import openai
import pytest
from cluster import ROOT
from command import succeed
from test_packing import age, await_packing


def listed(api, **query):
    page = api.http.get("/v1/videos", params=query).raise_for_status().json()
    return [video["id"] for video in page["data"]]


def refusal(api, query):
    reply = api.http.get(f"/v1/videos?{query}")
    return reply.status_code, reply.json()["error"]["code"], reply.json()["error"]["param"]


@pytest.mark.sanitized
def test_filters_combine_and_find_packed_videos_like_others(cluster):
    api = cluster.serve("--no-workers", "--profile", "h3,testcard")
    fox = api.submit("A RED Fuchs läuft", metadata={"scene": "1", "a[b]&": "x=y %"})
    ball = api.submit("a red ball", metadata={"scene": "12"}, model="sora-2")
    card = api.submit("a red card", model="testcard", metadata={"scene": "1"})
    film = {"size": "64x64", "shots": [{"prompt": "a harbour"}, {"prompt": "a gull"}]}
    sequence = api.http.post("/v1/sequences", json=film).raise_for_status().json()["id"]
    api.http.post(f"/v1/videos/{fox}/cancel").raise_for_status()
    age(cluster, [fox])
    await_packing(cluster, [fox])

    assert listed(api, q="red") == [card, ball, fox]
    assert listed(api, q="LÄUFT red") == listed(api, q=fox) == listed(api, **{"metadata[a[b]&]": "x=y %"}) == [fox]
    assert listed(api, q="gull harbour") == [sequence]
    assert listed(api, q="r.d") == []
    assert listed(api, model="h3") == listed(api, model="sora-2") == [sequence, ball, fox]
    assert listed(api, order="asc", **{"metadata[scene]": "1"}) == [fox, card]
    assert listed(api, q="red", model="h3", status="queued") == [ball]
    created = api.job(fox)["created_at"]
    assert listed(api, q="fuchs", created_after=created, created_before=created + 1) == [fox]
    assert listed(api, q="fuchs", created_after=datetime.fromtimestamp(created + 1, UTC).isoformat()) == []
    assert listed(api, created_before=created) == []

    client = openai.OpenAI(base_url=f"{api.url}/v1", api_key="none", http_client=api.http)
    pages = client.videos.list(limit=1, extra_query={"q": "red", "metadata": {"scene": "1"}})
    assert [video.id for video in pages] == [card, fox]

    # A model that is served no longer is still known by its videos.
    later = cluster.serve("--no-workers")
    assert listed(later, model="testcard") == [card]
    assert listed(later, model="testcard", status="failed") == []
    later.http.delete(f"/v1/videos/{card}").raise_for_status()
    assert refusal(later, "model=testcard") == (404, "model_not_found", "model")
    assert listed(api, q="red") == listed(api, q="red", after=card, partial="true") == [ball, fox]


def test_a_filter_that_cannot_be_followed_is_refused(cluster):
    api = cluster.serve("--no-workers")
    for query in ("created_after=yesterday", "created_before=1798192800000", "partial=maybe", "q=a&q=b"):
        assert refusal(api, query) == (400, "invalid_value", query.partition("=")[0])
    assert refusal(api, "q=" + "+".join(map(str, range(257)))) == (400, "invalid_value", "q")
    assert refusal(api, "q=%FF") == (400, "invalid_encoding", "q")
    assert refusal(api, "metadata[a]=1&metadata[a]=2") == (400, "invalid_value", "metadata[a]")
    for name in ("metadata", "metadata[a", "metadata.a", "q[a]"):
        assert refusal(api, f"{name}=1") == (400, "unsupported_parameter", name)


def test_an_end_user_s_token_lists_only_what_has_its_metadata(cluster):
    api = cluster.serve("--no-workers", "--admin-key", "operator")
    api.http.headers["Authorization"] = "Bearer operator"
    api.http.headers["Authorization"] = f"Bearer {api.http.post('/admin/api/keys', json={}).json()['key']}"
    hers, his, _ = (api.submit(metadata=metadata) for metadata in ({"user": "ann"}, {"user": "bob"}, {}))
    terms = {"metadata": {"user": "ann"}, "scopes": ["videos:list"]}
    api.http.headers["Authorization"] = f"Bearer {api.http.post('/v1/tokens', json=terms).json()['token']}"
    assert listed(api) == listed(api, q="ball", partial="true") == listed(api, **{"metadata[user]": "ann"}) == [hers]
    assert listed(api, q=his) == []
    assert refusal(api, "metadata[user]=bob")[:2] == (403, "permission_denied")


def test_the_benchmark_of_a_library_finds_the_same_by_whole_and_by_partial_pages():
    bench = [sys.executable, ROOT / "ops/bench/library_bench.py"]
    report = json.loads(succeed(*bench, "--videos", 800, "--originals", 1, "--samples", 1, "--json"))
    found = {name: row["found"] for name, row in report["lists"].items()}
    assert found["A word that three have"] == found["The same, by partial pages"] == 3
    assert (found["A word that none has"], found["A metadata value that one has"]) == (0, 1)
    assert found["A day, half a year ago"] in (2, 3)
