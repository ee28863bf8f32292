"""The read-only role, on every route that the router has."""

import re

import pytest
from cluster import ROOT, wait_for

ROUTES = re.findall(r'\{"([A-Z]+)",\s+"(/[^"]*)",\s+Access::(\w+)', (ROOT / "api/router.cpp").read_text())


@pytest.mark.parametrize("flags", [[], ["--no-auth"]])
def test_it_sees_all_that_operators_see_but_secrets_and_can_do_nothing(cluster, flags):
    api = cluster.serve("--admin-key", "operator", "--allow-private-urls", "--host-name", "gpu-1", *flags)
    api.http.headers["Authorization"] = "Bearer operator"
    hook = f"{api.url.replace('//', '//me:hunter2@')}/healthz?token=hunter2"
    client = api.http.post("/admin/api/keys", json={"webhook_url": hook}).raise_for_status().json()
    viewer = api.http.post("/admin/api/keys", json={"role": "read-only"}).raise_for_status().json()
    api.http.post(f"/admin/api/keys/{client['id']}/edit", json={"webhook_url": hook}).raise_for_status()
    job = api.await_end(api.submit(webhook_url=hook, formats=["wav"]))["id"]
    wait_for(lambda: api.get(f"/admin/api/webhooks/{job}")["deliveries"], "the webhook")
    ids = {"keys": client["id"], "groups": api.groups()[0]["id"], "hosts": "gpu-1", "models": "h3", "admin": "app.js"}
    secrets = ["hunter2", "whsec_", "token=", cluster.redis.client.hget(f"{{backlot}}:job:{job}", "download_token")]
    assert all(secret in api.http.get(f"/admin/api/jobs/{job}").text for secret in ("hunter2", "token="))
    trail = api.get("/admin/api/audit")

    assert len(ROUTES) == len(re.findall(r"Access::\w+,", (ROOT / "api/router.cpp").read_text())) > 70
    for method, pattern, access in ROUTES:
        is_page = pattern.startswith(("/admin/assets", "/studio/"))
        subject = "admin" if is_page else pattern.partition("/{id}")[0].split("/")[-1]
        path = pattern.format(id=ids.get(subject, job), n=0)
        body = {} if method == "GET" else {"json": {"prompt": "a", "weight": 2, "priority": "high"}}
        reply = api.http.request(method, path, headers={"Authorization": f"Bearer {viewer['key']}"}, **body)
        if pattern == "/v1/videos/{id}/content":
            assert reply.status_code == 401  # It has no token.
        elif method == "GET" and access in ("admin", "anyone"):
            assert reply.status_code == 200, path
        else:
            assert (reply.status_code, "read-only" in reply.json()["message"]) == (403, True), path
            assert reply.json()["error"]["code"] == "permission_denied"
        if not pattern.startswith(("/openapi", "/studio")):
            assert [secret for secret in secrets if secret in reply.text] == [], path

    assert api.get("/admin/api/audit") == trail
    assert len(api.get("/admin/api/jobs")["data"]) == 1
    api.http.headers["Authorization"] = f"Bearer {viewer['key']}"
    assert api.get(f"/admin/api/webhooks/{job}")["url"] == f"{api.url}/…"
    assert 'tenant="default"' in api.http.get("/metrics").text
    del api.http.headers["Authorization"]
    assert api.http.get(f"/ws?api_key={viewer['key']}").status_code == 403
