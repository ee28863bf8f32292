"""Checks, for ops/dev/lint, that each of the given files includes only what its folder may."""

import re
import sys
from pathlib import Path

JOB = "scheduler/base scheduler/job"
MODELS = f"{JOB} scheduler/models/family.hpp scheduler/models/parameter.hpp scheduler/models/profile.hpp"
STORAGE = f"{JOB} scheduler/policy storage"
RANKS = f"{MODELS} workers/contract workers/group"
ACTORS = f"{STORAGE} actors/runtime"

# What a folder or a file may include, beside itself. The longest name that fits applies.
# {name} stands for the folder that the * matched, so no model can include another.
MAY_INCLUDE = {
    "scheduler/base": "",
    "scheduler/job": "scheduler/base",
    "scheduler/models": JOB,
    "scheduler/policy": JOB,
    "storage/redis": "scheduler/base",
    "storage/objects": JOB,
    "storage/objects/aws": "scheduler/base workers/group/process.hpp",
    "storage/jobs": STORAGE,
    "storage/backup": STORAGE,
    "workers/contract": MODELS,
    "workers/group": RANKS,
    "workers/rank": RANKS,
    "workers/rank/backends.cpp": f"{RANKS} workers/rank workers/models workers/engine/trials/trial_main.hpp",
    "workers/media": f"{JOB} workers/group/process.hpp",
    "workers/text": "scheduler/base",
    "workers/tensor": JOB,
    "workers/engine": f"{MODELS} workers/contract workers/tensor workers/group/process.hpp",
    "workers/models/*": f"{MODELS} scheduler/models/{{name}}.hpp workers/contract workers/engine workers/tensor "
    "workers/text",
    "actors/runtime": STORAGE,
    "actors/control": ACTORS,
    "actors/worker": f"{ACTORS} workers/contract workers/group workers/media",
    "actors/workflow": f"{ACTORS} workers/media",
    "api/http": "scheduler/base",
    "api/outbound": "scheduler/base",
    "api/request": MODELS,
    "api": f"{MODELS} {ACTORS} actors/workflow workers/media workers/text",
    "ops/backlot": f"{RANKS} {STORAGE} actors api workers/media workers/text",
    "ops/bench": f"{STORAGE} actors/runtime/cadence.hpp",
    "ops/nvidia-kernels": "workers/tensor/nvidia_interface.hpp",
    "tests": "scheduler storage workers actors api ops",
}

# The libraries that only some folders may see.
LIBRARY_USERS = {
    r"ATen/|c10/|torch/": "workers/tensor workers/engine workers/models tests",
    r"cuda|cudnn|nccl|cupti": "workers/tensor/cuda workers/engine/cuda ops/bench ops/nvidia-kernels",
    r"caf/": "actors api ops/backlot tests",
    r"hiredis/": "storage/redis",
    r"boost/": "api/http",
    r"libav|libsw": "workers/media",
}

INCLUDE = re.compile(r'^\s*#\s*include\s*(?:"([^"]+/[^"]+)"|<([^>]+)>)', re.MULTILINE)


def is_within(path: str, places: str) -> bool:
    return any(path == place or path.startswith(place + "/") for place in places.split())


def allowed_for(path: str) -> str | None:
    for place in sorted(MAY_INCLUDE, key=len, reverse=True):
        if match := re.match(re.escape(place).replace(r"\*", "(?P<name>[^/]+)") + "(?=/|$)", path):
            return f"{match[0]} {MAY_INCLUDE[place].format(**match.groupdict())}"
    return None


def faults_in(path: str, text: str) -> list[str]:
    allowed = allowed_for(path)
    if allowed is None:
        return [f"{path}: its folder has no row in ops/dev/layers.py"]
    faults = []
    for own, library in INCLUDE.findall(text):
        forbidden = [not is_within(path, users) for name, users in LIBRARY_USERS.items() if re.match(name, library)]
        if any(forbidden) or (own and not is_within(own, allowed)):
            faults.append(f"{path}: it may not include {own or library}; see ops/dev/layers.py")
    return faults


def main(paths: list[str]) -> int:
    faults = [fault for path in paths for fault in faults_in(Path(path).as_posix(), Path(path).read_text())]
    sys.stderr.writelines(fault + "\n" for fault in faults)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
