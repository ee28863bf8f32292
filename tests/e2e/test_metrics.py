"""/metrics, the alert rules and the dashboard."""

import json
import re
import subprocess

import yaml
from cluster import ROOT, wait_for
from command import admin, succeed
from receiver import Receiver

MONITORING = ROOT / "ops/deploy/monitoring"
MANUAL = ROOT / "docs/monitoring.md"


def samples(api):
    lines = (line.rpartition(" ") for line in api.http.get("/metrics").text.splitlines() if not line.startswith("#"))
    return {name.removeprefix("backlot_"): float(value) for name, _, value in lines}


def test_the_metrics_count_what_happened_and_pass_promtool(cluster):
    api = cluster.serve("--allow-private-urls")
    with Receiver() as receiver:
        api.await_end(api.submit("step_ms=50", webhook_url=f"{receiver.url}/204"))
        wait_for(lambda: samples(api)['webhook_deliveries_total{outcome="delivered"}'] == 1, "the webhook")
    api.await_end(api.submit("nan=1", priority="low"))
    api.http.get("/v1/videos/nothing")

    found = samples(api)
    expected = {
        'jobs_accepted_total{priority="low"}': 1,
        'jobs_ended_total{state="succeeded"}': 1,
        'jobs_ended_total{state="failed"}': 1,
        'retries_total{code="non_finite_output"}': 1,
        "leases_granted_total": 3,
        'job_latency_seconds_count{priority="normal"}': 1,
        'stage_seconds_count{profile="h3",stage="step"}': 1,
        'http_requests_total{route="GET /v1/videos/{id}",status="404"}': 1,
        "jobs_waiting": 0,
    }
    assert {name: found.get(name) for name in expected} == expected
    assert found["gpu_busy_seconds_total"] >= 0.15
    subprocess.run(["promtool", "check", "metrics"], input=api.http.get("/metrics").content, check=True)


def test_they_outlive_redis_and_name_tenants_only_to_an_admin(cluster, api):
    api.await_end(api.submit())
    key = admin(api, "keys", "create", "--admin")["key"]
    used = 'tenant_gpu_seconds_total{tenant="default"}'
    assert used not in samples(api)
    api.http.headers["Authorization"] = f"Bearer {key}"
    assert samples(api)[used] > 0

    cluster.redis.kill()
    assert samples(api)["redis_up"] == 0
    cluster.redis.start()
    assert wait_for(lambda: samples(api).get('jobs_ended_total{state="succeeded"}'), "Redis") == 1


def test_the_manual_lists_every_metric_and_no_file_uses_another(api):
    served = set(re.findall(r"# TYPE backlot_(\w+)", api.http.get("/metrics").text))
    assert served <= set(re.findall(r"`(\w+)`", MANUAL.read_text()))
    for file in [*MONITORING.iterdir(), ROOT / "ops/deploy/kubernetes/autoscaling.yaml"]:
        assert set(re.findall(r"backlot_(\w+?)(?:_bucket|_sum|_count)?\b", file.read_text())) <= served


def test_every_alert_is_tested_and_explained():
    succeed("promtool", "check", "config", MONITORING / "prometheus.yaml")
    succeed("promtool", "test", "rules", MONITORING / "alerts.test.yaml")
    for alert in re.findall(r"- alert: (\w+)", (MONITORING / "alerts.yaml").read_text()):
        assert f"alertname: {alert}" in (MONITORING / "alerts.test.yaml").read_text()
        assert f"`{alert}`" in MANUAL.read_text()


def test_the_dashboard_s_queries_are_valid(tmp_path):
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [re.sub(r"\$__\w+", "5m", target["expr"]) for panel in panels for target in panel.get("targets", [])]
    rules = [{"record": f"query{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(queries)} rules found" in succeed("promtool", "check", "rules", tmp_path / "rules.yaml")
