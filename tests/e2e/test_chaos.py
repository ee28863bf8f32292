import json
import subprocess
import sys

import pytest
from cluster import ROOT


@pytest.mark.engine
def test_a_short_chaos_run_loses_nothing(tmp_path):
    command = [sys.executable, ROOT / "ops/bench/chaos.py", "--jobs", "40", "--faults", "8", "--keep", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert (len(report["faults_by_kind"]), report["shots"]) == (8, 15)
    assert all(report["faults_by_stage"].values())
