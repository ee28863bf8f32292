import yaml
from cluster import ROOT
from command import succeed, tool

KUBERNETES = ROOT / "ops/deploy/kubernetes"


def manifests():
    return list(yaml.safe_load_all(succeed(tool("kustomize"), "build", KUBERNETES)))


def named(objects, kind, name):
    """That object's spec."""
    (found,) = (each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name))
    return found["spec"]
