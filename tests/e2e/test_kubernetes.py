"""The manifests on a real API server, which has no nodes and no controllers. No container is run."""

import contextlib
import json

import pytest
import yaml
from cluster import Child, free_port, wait_for
from command import run, succeed, tool
from manifests import manifests

# Their definitions come with their controllers, so this API server does not know them.
CUSTOM = {"EnvoyProxy", "Gateway", "HTTPRoute", "PodMonitor", "ScaledObject"}


@pytest.fixture
def kubectl(tmp_path, in_memory):
    """The start of a command."""
    etcd, api_server, client = tool("etcd"), tool("kube-apiserver"), tool("kubectl")
    store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    key, tokens = tmp_path / "accounts.key", tmp_path / "tokens.csv"
    succeed("openssl", "genrsa", "-out", key, 2048)
    tokens.write_text("made-up,tester,1,system:masters\n")
    etcd_flags = {
        "data-dir": in_memory / "etcd",
        "listen-client-urls": store,
        "advertise-client-urls": store,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    server_flags = {
        "etcd-servers": store,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": tmp_path,
        "token-auth-file": tokens,
        "service-cluster-ip-range": "10.0.0.0/24",
        "service-account-issuer": "tests",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }
    command = [client, "--kubeconfig=/dev/null", f"--cache-dir={tmp_path}/cache", f"--server=https://127.0.0.1:{port}"]
    command += [f"--certificate-authority={tmp_path}/apiserver.crt", "--token=made-up", "--warnings-as-errors"]
    with contextlib.ExitStack() as servers:
        for name, program, flags in [("etcd", etcd, etcd_flags), ("api", api_server, server_flags)]:
            server = Child([program, *(f"--{flag}={value}" for flag, value in flags.items())], tmp_path / f"{name}.log")
            servers.callback(server.kill)
        server.await_log("Serving securely")
        wait_for(lambda: run(*command, "get", "--raw=/readyz").returncode == 0, "the API server")
        yield [*command, "--namespace=backlot"]


def test_an_api_server_takes_the_manifests_and_their_pods_as_restricted(kubectl, tmp_path):
    def apply(objects, *flags):
        (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
        return run(*kubectl, "apply", "--validate=strict", "--filename", tmp_path / "objects.yaml", *flags)

    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "backlot", "labels": labels}}
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}  # A controller's work.
    built_in = [each for each in manifests() if each["kind"] not in CUSTOM]
    applied = apply([namespace, account, *built_in])
    assert (applied.returncode, applied.stderr) == (0, "")

    # A template is checked less than a pod is: for its account and its volumes, say.
    workloads = json.loads(succeed(*kubectl, "get", "deployments,statefulsets", "--output=json"))["items"]
    pods = [pod_of(each) for each in workloads]
    applied = apply(pods)
    assert (applied.returncode, applied.stderr, len(pods)) == (0, "", 3)

    pods[0]["metadata"]["name"] = "unconfined"
    del pods[0]["spec"]["securityContext"]
    assert "violates PodSecurity" in apply(pods[:1]).stderr


def pod_of(workload):
    """As its controller would make it."""
    template = workload["spec"]["template"]
    for claim in workload["spec"].get("volumeClaimTemplates", []):
        name = claim["metadata"]["name"]
        template["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    metadata = {"name": workload["metadata"]["name"], "labels": template["metadata"]["labels"]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
