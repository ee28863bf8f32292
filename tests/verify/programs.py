import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RANK = ROOT / os.environ.get("BACKLOT_BUILD", "build") / "bin/backlot-rank"
TINY, DEMO = ROOT / "ops/models/tiny", ROOT / "ops/models/demo"
