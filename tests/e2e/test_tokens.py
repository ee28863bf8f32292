"""Short-lived tokens: what they open, what they see, and how they end."""

import base64
import json
import re
import time

import httpx
import pytest
from cluster import ROOT, wait_for
from image_host import IMAGES
from live import Client

SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
ROUTES = re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)",\s+Access::(\w+)', (ROOT / "api/router.cpp").read_text())
VIDEO_SCOPES = ["videos:create", "videos:read", "videos:list", "videos:delete"]
ALL_SCOPES = [*VIDEO_SCOPES, "assets:create", "assets:list", "assets:delete", "live"]
PICTURE = (IMAGES / "wide.png").read_bytes()


class Holder(httpx.Client):
    def __init__(self, api, secret):
        headers = {"Authorization": f"Bearer {secret}"}
        super().__init__(base_url=api.url, headers=headers, trust_env=False, verify=False, timeout=60)
        self.api, self.secret = api, secret

    def mint(self, **terms):
        return Holder(self.api, self.post("/v1/tokens", json=terms).raise_for_status().json()["token"])

    def submit(self, path="/v1/videos", **fields):
        return self.post(path, json=SMALL | fields)

    def finished(self, **fields):
        return self.post("/v1/videos", json=SMALL | fields, headers={"Prefer": "wait"}).raise_for_status().json()


def code_of(reply):
    return reply.status_code, reply.json()["error"]["code"]


def stored_key(api, **settings):
    key = api.http.post("/admin/api/keys", json={"tenant": "acme"} | settings).raise_for_status().json()
    holder = Holder(api, key["key"])
    holder.route = f"/admin/api/keys/{key['id']}"
    return holder


@pytest.fixture
def api(cluster):
    api = cluster.serve("--admin-key", "operator", "--allow-private-urls", "--file-urls")
    api.http.headers["Authorization"] = "Bearer operator"
    return api


@pytest.fixture
def team(api):
    return stored_key(api)


def test_a_token_opens_the_routes_of_its_scopes_and_no_others(api):
    def opened(**terms):
        token = Holder(api, "operator").mint(**terms)
        replies = {
            f"{method} {pattern}": token.request(method, pattern.format(id="asset_" + "1" * 16, n=0), json={})
            for method, pattern, access in ROUTES
            if access != "anyone" or pattern.startswith("/v1/")
        }
        assert "tenant=" not in token.get("/metrics").text
        return {route for route, reply in replies.items() if "permission_denied" not in reply.text}

    creating = {f"POST /v1/videos{rest}" for rest in ("", "/sync", "/extensions")}
    creating |= {f"POST /v1/videos/{{id}}/{action}" for action in ("cancel", "continue", "rerun")}
    creating |= {"POST /v1/sequences", "POST /v1/sequences/{id}/retake"}
    reading = {f"GET /v1/videos/{{id}}{rest}" for rest in ("", "/events", "/content", "/inputs/{n}")}
    always = {f"GET /v1/{rest}" for rest in ("models", "models/{id}", "loras", "assets/{id}", "assets/{id}/content")}
    always |= {"GET /v1/model_info", "GET /assets/{id}"}
    usual = always | creating | reading | {"POST /v1/assets", "POST /assets", "GET /ws"}
    assert opened() == usual
    assert opened(scopes=["videos:read"]) == always | reading
    lists_and_deletions = {"GET /v1/videos", "GET /v1/assets", "DELETE /v1/videos/{id}", "DELETE /v1/assets/{id}"}
    assert opened(scopes=ALL_SCOPES) == usual | lists_and_deletions | {"DELETE /assets/{id}"}


def test_terms_that_are_wrong_or_would_widen_a_token_by_mistake_are_refused(team):
    minted = team.post("/v1/tokens")
    assert minted.headers["cache-control"] == "no-store"
    assert 0 < minted.json()["expires_at"] - time.time() <= 601
    for terms, param in [
        ({"expires_in": 3601}, "expires_in"),
        ({"expires_in": 0}, "expires_in"),
        ({"expires_in": "soon"}, "expires_in"),
        ({"scopes": []}, "scopes"),
        ({"scopes": ["admin"]}, "scopes"),
        ({"scope": ["live"]}, "scope"),
        ({"metadata": {}}, "metadata"),
        ({"metadata": {"user": None}}, "metadata.user"),
        ({"metadata": {"user": ""}}, "metadata.user"),
        ({"metadata": dict.fromkeys("abcde", "x" * 500)}, "metadata"),
        ({"metadata": {"user": "ann"}, "scopes": ["assets:list"]}, "scopes"),
    ]:
        reply = team.post("/v1/tokens", json=terms)
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, param), terms


@pytest.mark.sanitized
def test_a_token_whose_terms_were_changed_is_not_known(api, team):
    start, terms, signature = team.mint().secret.split(".")
    wider = json.loads(base64.urlsafe_b64decode(terms + "==")) | {"scopes": ALL_SCOPES}
    wider = base64.urlsafe_b64encode(json.dumps(wider).encode()).decode().rstrip("=")
    for text in (f"{start}.{wider}.{signature}", f"blt_.{terms}.{signature}", f"{start}.{terms}", "blt_"):
        assert code_of(Holder(api, text).get("/v1/models")) == (401, "invalid_api_key")


def test_a_token_works_on_every_node_within_its_key_s_limits_and_ends_with_its_key(cluster, api):
    other_node = cluster.serve("--no-workers")
    for action, settings in [("revoke", {}), ("rotate-key", {}), ("edit", {"role": "read-only"})]:
        team = stored_key(api)
        token = Holder(other_node, team.mint().secret)
        assert code_of(token.submit(priority="high")) == (403, "priority_not_allowed")
        video = token.finished()
        assert team.get(f"/v1/videos/{video['id']}").status_code == 200
        api.http.post(f"{team.route}/{action}", json=settings).raise_for_status()
        wait_for(lambda token=token: token.get("/v1/models").status_code == 401, "the token to end")
        assert httpx.get(video["data"][0]["url"], trust_env=False).status_code in (401, 403)

    team = stored_key(api)
    token = team.mint()
    api.http.post(f"{team.route}/rotate-key", json={"overlap_hours": 1}).raise_for_status()
    assert [each.get("/v1/models").status_code for each in (token, team.mint())] == [200, 200]


def test_a_token_that_was_made_without_a_key_ends_with_the_first_key(cluster):
    api = cluster.serve("--no-workers")
    token = Holder(api, api.http.post("/v1/tokens").json()["token"])
    assert token.submit().status_code == 200
    assert code_of(token.get("/admin/api/keys")) == (403, "permission_denied")
    stored_key(api)
    assert code_of(token.submit()) == (401, "invalid_api_key")


def test_links_streams_and_sessions_end_when_a_token_expires(api, team):
    done = team.finished(metadata={"user": "ann"}, formats=["wav"])["id"]
    api.http.post("/admin/api/queue/pause").raise_for_status()
    waiting = team.submit(metadata={"user": "ann"}).json()["id"]
    token = team.mint(expires_in=5, metadata={"user": "ann"})
    video = token.get(f"/v1/videos/{done}").raise_for_status().json()
    client = Client(api, f"/ws?api_key={token.secret}").start(["a"])
    in_query = {"params": {"api_key": token.secret}, "headers": {"Authorization": ""}}
    with token.stream("GET", f"/v1/videos/{waiting}/events", **in_query) as events:
        blocked = token.post("/v1/videos", json=SMALL, headers={"Prefer": "wait"})
        assert b"token_expired" in events.read()
    assert code_of(blocked) == code_of(token.get("/v1/models")) == (401, "token_expired")
    assert team.get(f"/v1/videos/{blocked.headers['x-request-id']}").json()["status"] == "queued"
    for file in (video["data"][0], video["formats"][0]):
        assert code_of(httpx.get(file["url"], trust_env=False)) == (403, "link_expired")
    assert (client.until_closed(), client.last("error")["error_code"]) == (1008, "token_expired")

    api.http.post("/admin/api/queue/resume").raise_for_status()
    ticket = {name: client.last("gpu_assigned")[name] for name in ("session_id", "resume_token")}
    for user, answer in [("bob", "error"), ("ann", "session_resumed")]:
        client.connect(api, f"/ws?api_key={team.mint(metadata={'user': user}).secret}")
        client.send("session_resume", **ticket)
        client.until(answer)
    client.until("ltx2_segment_complete")
    stored = client.finish()
    assert stored["metadata"] == {"user": "ann"}
    assert int(re.search(r"token=(\d+)", stored["data"][0]["url"])[1]) <= time.time() + 601
    client.socket.close()


@pytest.mark.sanitized
def test_an_end_user_s_token_marks_what_it_makes_and_sees_nothing_else(api, team):
    ann, bob = (team.mint(metadata={"user": user}, scopes=VIDEO_SCOPES) for user in ("ann", "bob"))
    video = ann.finished(metadata={"title": "mine"})
    hers = video["id"]
    assert video["metadata"] == {"title": "mine", "user": "ann"}
    film = ann.submit("/v1/sequences", shots=[{"prompt": "b", "metadata": {"scene": "1"}}]).raise_for_status().json()
    shot = wait_for(lambda: ann.get(f"/v1/videos/{film['shots'][0]['video_id']}").json().get("metadata"), "the shot")
    assert shot == {"scene": "1", "user": "ann"}
    assert ann.post(f"/v1/videos/{hers}/rerun", json={"metadata": {"a": "b"}}).json()["metadata"]["user"] == "ann"

    unmarked = team.submit().json()["id"]
    for reply in [
        *(bob.get(f"/v1/videos/{hers}{rest}") for rest in ("", "/content", "/events", "/inputs/0")),
        *(bob.post(f"/v1/videos/{hers}/{action}", json={}) for action in ("cancel", "continue", "rerun")),
        bob.delete(f"/v1/videos/{hers}"),
        bob.get(f"/v1/videos/{unmarked}"),
        bob.submit(first_frame=hers),
        bob.post("/v1/videos/extensions", json={"prompt": "b", "video": hers}),
        bob.post("/v1/sequences", json={"shots": [{"video": hers}]}),
        bob.submit("/v1/sequences", shots=[{"prompt": "b"}], reuse=film["id"]),
        bob.post(f"/v1/sequences/{film['id']}/retake", json={"shot": 0}),
    ]:
        assert code_of(reply) == (404, "not_found"), reply.request
    file = {"video": ("a.mp4", ann.get(f"/v1/videos/{hers}/content").content, "video/mp4")}
    extended = [each.post("/v1/videos/extensions", data={"prompt": "b"}, files=file) for each in (bob, ann)]
    assert [reply.status_code for reply in extended] == [400, 200]

    for reply in [
        bob.submit(metadata={"user": "ann"}),
        bob.submit("/v1/sequences", shots=[{"prompt": "b", "metadata": {"user": "ann"}}]),
        bob.submit(webhook_url=f"{api.url}/healthz"),
        bob.get("/v1/videos?metadata[user]=ann"),
    ]:
        assert code_of(reply) == (403, "permission_denied"), reply.request


def test_a_token_s_rerun_keeps_the_webhook_that_the_team_chose(api, team):
    job = team.submit(webhook_url=f"{api.url}/healthz").json()["id"]
    token = team.mint()
    assert token.post(f"/v1/videos/{job}/rerun", json={}).status_code == 200
    assert token.post(f"/v1/videos/{job}/rerun", json={"webhook_url": f"{api.url}/status"}).status_code == 403


def test_each_end_user_has_idempotency_keys_of_their_own(team):
    def job_of(holder, **fields):
        return holder.post("/v1/videos", json=SMALL | fields, headers={"Idempotency-Key": "1"}).json()["id"]

    ann, ann_later, bob = (team.mint(metadata={"user": user}) for user in ("ann", "ann", "bob"))
    assert len({job_of(each) for each in (ann, bob, team.mint(), team)}) == 4
    assert job_of(ann) == job_of(ann_later) == job_of(ann_later, num_frames=124)


def test_a_token_reaches_assets_by_id_and_by_name_only_if_it_may_list_them(team):
    logo = team.post("/v1/assets?name=logo", content=PICTURE).raise_for_status().json()["id"]
    token = team.mint()
    for reply in [
        token.get("/v1/assets/logo/content"),
        token.submit(first_frame="asset://logo"),
        token.post("/v1/assets", json={"url": "asset://logo"}),
        token.post("/v1/assets?name=other", content=PICTURE),
    ]:
        assert code_of(reply) == (403, "permission_denied"), reply.request
    assert token.submit(first_frame=logo).status_code == 200
    assert team.mint(scopes=ALL_SCOPES).submit(first_frame="asset://logo").status_code == 200
