import json
import shutil
import subprocess

import pytest
from cluster import BIN, clean_environment


def run(*words, cwd=None, timeout=None, **environment):
    command = list(map(str, words))
    environment = clean_environment(**{name: str(value) for name, value in environment.items()})
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=timeout, check=False
    )


def backlot(*words, **environment):
    return run(BIN / "backlot", *words, timeout=600, **environment)  # A server that should have been refused runs on.


def admin(api, *words):
    """What `backlot admin` answers as JSON."""
    return json.loads(succeed(BIN / "backlot", "admin", *words, "--url", api.url, "--json"))


def succeed(*words, **settings):
    """The command's stdout."""
    result = run(*words, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tool(name):
    return shutil.which(name) or pytest.skip(f"put {name} on the PATH, or install micromamba and run ops/test")
