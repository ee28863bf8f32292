"""--cors-origin, over plain HTTP and in Chromium."""

import base64
import re
import socket
from http.server import BaseHTTPRequestHandler

import httpx
import pytest
from cluster import ROOT
from command import backlot
from image_host import IMAGES
from live import Client, init_message
from loopback import LoopbackServer

APP, OTHER = "https://app.example", "https://other.example"
SMALL = {"prompt": "a", "size": "64x64", "num_inference_steps": 2}
ALLOW = "access-control-allow-origin"


class EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<video id=player muted></video>")


@pytest.fixture
def site():
    with LoopbackServer(EmptyPage) as server:
        yield server.url


def preflight(api, origin, path="/v1/videos"):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-sdk"}
    return api.http.options(path, headers={"Origin": origin} | asked)


def test_the_manual_s_page_uploads_submits_follows_plays_and_streams(cluster, site, page):
    (cluster.folder / "small.toml").write_text(
        f'cors-origin = ["{APP}", "{site}"]\n[profiles.small]\nbase = "h3"\nsize = "64x64"\nsteps = 2\n'
    )
    api = cluster.serve("--api-key", "team", "--config", cluster.folder / "small.toml", "--profile", "small")
    api.http.headers["Authorization"] = "Bearer team"
    token = api.http.post("/v1/tokens", json={"metadata": {"user": "u_42"}}).json()["token"]
    example = re.search(r"```js\n(.*?)```", (ROOT / "docs/browsers.md").read_text(), re.DOTALL)[1]
    page.goto(site)
    given = {"backlot": api.url, "token": token, "bytes": base64.b64encode((IMAGES / "wide.png").read_bytes()).decode()}
    picture = 'const picture = new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))], "a.png");'
    job = page.evaluate(f"async ({{backlot, token, bytes}}) => {{ {picture} {example} return job.id; }}", given)
    page.wait_for_function("player.readyState >= 2")
    page.evaluate("player.play()")
    page.wait_for_function("player.currentTime > 0")
    assert (api.job(job)["task"], api.job(job)["metadata"]) == ("fl2va", {"user": "u_42"})

    seen = page.evaluate(
        """async ({backlot, token, job, init}) => {
          const ask = (path, headers, options) =>
            fetch(backlot + path, {headers: {Authorization: `Bearer ${token}`, ...headers}, ...options});
          const video = await (await ask(`/v1/videos/${job}`)).json();
          const part = await ask(`/v1/videos/${job}/content`, {Range: "bytes=4-7"});
          const whole = await fetch(video.data[0].url);
          const refusals = [
            await ask("/v1/videos", {Authorization: "Bearer wrong"}),
            await ask(`/v1/videos/${job}`, {}, {method: "DELETE"}),
            await ask("/v1/models", {"A-Long-Header": "x".repeat(70000)}),
          ];
          const socket = new WebSocket(`${backlot.replace("http", "ws")}/ws?api_key=${token}`);
          socket.onopen = () => socket.send(JSON.stringify(init));
          return {
            part: [part.status, part.headers.get("Content-Range"), await part.text()],
            whole: [(await whole.blob()).size, whole.headers.get("Content-Disposition")],
            refusals: await Promise.all(refusals.map(async (reply) => (await reply.json()).error.code)),
            admin: await ask("/admin/api/queue").catch((error) => error.name),
            streamed: await new Promise((done) => socket.onmessage = ({data}) => data.size && done(true)),
          };
        }""",
        given | {"job": job, "init": init_message(["a"])},
    )
    size = len(api.video(job))
    assert seen == {
        "part": [206, f"bytes 4-7/{size}", "ftyp"],
        "whole": [size, f'inline; filename="{job}.mp4"'],
        "refusals": ["invalid_api_key", "permission_denied", "headers_too_large"],
        "admin": "TypeError",
        "streamed": True,
    }

    page.goto(site.replace("127.0.0.1", "localhost"))
    read = "({backlot, token}) => fetch(`${backlot}/v1/models?api_key=${token}`).catch((error) => error.name)"
    assert page.evaluate(read, given) == "TypeError"


def test_a_server_without_keys_lets_in_named_origins_only_and_not_as_operators(cluster):
    api = cluster.serve("--no-workers", "--cors-origin", "HTTPS://App.example:443,http://[::1]:5173")
    allowed = preflight(api, APP)
    assert (allowed.status_code, allowed.headers[ALLOW]) == (204, APP)
    assert allowed.headers["access-control-allow-headers"] == "authorization,x-sdk"
    assert api.http.post("/v1/videos", json=SMALL, headers={"Origin": "http://[::1]:5173"}).status_code == 200
    assert "tenant=" not in api.http.get("/metrics", headers={"Origin": APP}).text
    with Client(api, origin=APP).socket as live:
        assert live.response.status_code == 101

    for refused in [
        preflight(api, OTHER),
        preflight(api, APP + ".other.example"),
        preflight(api, APP, "/admin/api/keys"),
        api.http.post("/v1/videos", json=SMALL, headers={"Origin": OTHER}),
        api.http.post("/admin/api/keys", json={}, headers={"Origin": APP}),
    ]:
        assert (refused.status_code, refused.json()["error"]["code"]) == (403, "origin_not_allowed")
        assert "--cors-origin" in refused.json()["message"]
        assert ALLOW not in refused.headers
    assert api.http.get("/v1/models").headers["vary"] == "Origin"


@pytest.mark.sanitized
def test_any_origin_can_read_every_refusal_but_nothing_of_admin(cluster):
    api = cluster.serve("--no-workers", "--admin-key", "operator", "--cors-origin", "*")
    api.http.headers.update({"Authorization": "Bearer operator", "Origin": OTHER})
    slow = api.http.post("/admin/api/keys", json={"requests_per_minute": 1})
    assert ALLOW not in slow.headers
    assert preflight(api, OTHER, "/admin/api/keys").status_code == 403

    api.http.headers["Authorization"] = f"Bearer {slow.json()['key']}"
    replies = [api.http.get(path) for path in ("/v1/models", "/v1/models", "/nowhere", "/healthz")]
    replies.append(api.http.get("/v1/models", headers={"Authorization": "none"}))
    assert [reply.status_code for reply in replies] == [200, 429, 404, 200, 401]
    assert {reply.headers[ALLOW] for reply in replies} == {"*"}
    assert "Retry-After" in replies[1].headers["access-control-expose-headers"]


@pytest.mark.parametrize(("path", "allowed"), [("/v1/assets", True), ("/admin/api/keys", False)])
def test_a_body_that_is_refused_from_its_length_has_the_headers(cluster, path, allowed):
    api = cluster.serve("--no-workers", "--cors-origin", APP)
    with socket.create_connection(("127.0.0.1", httpx.URL(api.url).port)) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nContent-Length: {1 << 40}\r\nOrigin: {APP}\r\n\r\n".encode())
        reply = connection.makefile().read()
    assert reply.startswith("HTTP/1.1 413")
    assert (f"Access-Control-Allow-Origin: {APP}\n" in reply) == allowed


def test_what_is_no_origin_stops_the_start(cluster):
    for wrong, advice in [
        (APP + "/", f"write {APP}"),
        (APP + "/app", "no path"),
        ("app.example", "not an origin"),
        ("https://*.example", "not an origin"),
        ("https://me@app.example", "not an origin"),
        (APP + ":70000", "not an origin"),
        ("null", "not an origin"),
    ]:
        result = backlot("serve", "--cors-origin", wrong)
        assert (result.returncode, advice in result.stderr, "--cors-origin" in result.stderr) == (2, True, True), wrong
    for flags in ([], ["--api-key", "team", "--no-auth"]):
        with pytest.raises(RuntimeError, match="any web page"):
            cluster.serve("--no-workers", "--cors-origin", "*", *flags)
