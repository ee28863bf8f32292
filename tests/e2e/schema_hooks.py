"""Keeps schemathesis's requests harmless and cheap, and lets some of them name a job that exists."""

import os

import schemathesis

LINKS = {"first_frame", "last_frame", "input_reference", "image_reference", "image_url", "uri", "url", "file"}


def without_links(value, name=None):
    """The server fetches what starts with http:// or https://, wherever it stands."""
    if isinstance(value, dict):
        return {key: without_links(member, key) for key, member in value.items() if key != "webhook_url"}
    if isinstance(value, list):
        return [without_links(member, name) for member in value]
    if isinstance(value, bytes):
        return value.replace(b"://", b":/ /")
    if isinstance(value, str):
        return os.environ["IMAGE"] if name in LINKS and len(value) % 2 else value.replace("://", ":/ /")
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    case.body = without_links(case.body)
    if isinstance(case.body, dict) and any(word in case.path for word in ("video", "sequences", "batches")):
        case.body |= {"size": "64x64", "num_inference_steps": 1}
        case.body.pop("formats", None)
    if case.method == "GET" and len(str(case.path_parameters.get("id", ""))) % 2:
        case.path_parameters["id"] = os.environ["FINISHED_JOB"]
