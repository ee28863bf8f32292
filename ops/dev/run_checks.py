"""Runs the checks for ops/test, one phase after another, and then lists their times, skips and failures.

Each phase fills the cores by itself. No build or model ever runs beside a test that has a short lease to keep.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from coverage_map import ROOT, Selection, select

CORES = int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))
LAST_RELEASE = "84991ea"
TORCH_TESTS = ("tests/demo_model", "tests/verify")  # All of them run the engine, and merely to list them imports torch.
NO_TESTS_CHOSEN = 5  # From pytest.
SHOWN = 1500  # Characters of a failure's report that the summary repeats.
# glibc would give each freed tensor back to the kernel, and the engine's tests would spend a fifth of their time there.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_ARENA_MAX": "1"}


class Run:
    def __init__(self, scratch: Path) -> None:
        self.report = scratch / "report.xml"
        self.times: list[tuple[str, float, bool]] = []
        self.skipped: list[str] = []
        self.failed: list[str] = []

    def phase(self, name: str, work: Callable[[], bool]) -> bool:
        print(f"\nbacklot: {name}", flush=True)
        start = time.monotonic()
        passed = work()
        self.times.append((name, time.monotonic() - start, passed))
        return passed

    def ctest(self, build: str, *options: str, **environment: str) -> bool:
        words = ["ctest", "--test-dir", build, "--output-on-failure", "--no-tests=error", "-j", str(CORES), *options]
        passed = call(words, **environment) == 0
        log = (ROOT / build / "Testing/Temporary/LastTest.log").read_text(errors="replace")
        self.skipped += re.findall(r"^SKIPPED: (.*)", log, re.MULTILINE)
        self.failed += re.findall(r"^\S+: FAILED:$(?:\n  .*)*", log, re.MULTILINE)
        return passed

    def pytest(self, files: Sequence[str], marks: str, at_once: int, **environment: str) -> bool:
        self.report.unlink(missing_ok=True)
        words = [sys.executable, "-m", "pytest", "-q", *files, "-m", marks, f"--junitxml={self.report}"]
        status = call([*words, "-n", str(at_once), "--dist", "loadgroup", "--durations", "5"], **environment)
        for case in ElementTree.parse(self.report).iter("testcase") if self.report.exists() else []:
            self.skipped += [f"{case.get('name')}: {skip.get('message')}" for skip in case.iter("skipped")]
            for failure in (*case.iter("failure"), *case.iter("error")):
                self.failed.append(f"{case.get('classname')}::{case.get('name')}\n{(failure.text or '')[-SHOWN:]}")
        return status in (0, NO_TESTS_CHOSEN)

    def service_and_engine(self, files: Sequence[str]) -> None:
        # The service's tests mostly wait, so more of them run at once than there are cores.
        if light := [file for file in files if not file.startswith(TORCH_TESTS)]:
            service = partial(self.pytest, light, "not engine and not alone", 2 * CORES + 1)
            self.phase("the service, end to end", service)
        engine = partial(self.pytest, files, "engine or alone", CORES, ONE_CORE_EACH="1", **KEEP_MEMORY)
        self.phase("the engine, end to end", engine)

    def everything(self) -> None:
        if not self.phase("build", partial(ninja, "build")):
            return
        self.phase("unit suites", partial(self.ctest, "build", **KEEP_MEMORY))
        self.phase("build the last release", lambda: call(["ops/dev/build-release", LAST_RELEASE]) == 0)
        self.service_and_engine(["tests/e2e", *TORCH_TESTS])
        self.phase("lint", partial(lint, []))
        if not self.phase("build with sanitizers", partial(ninja, "build-sanitize")):
            return
        suites = partial(self.ctest, "build-sanitize", "-E", ":mutants$", SIMULATION_SEEDS="5")
        self.phase("unit suites with sanitizers", suites)
        marked = partial(self.pytest, ["tests/e2e"], "sanitized", CORES + 1, BACKLOT_BUILD="build-sanitize")
        self.phase("end to end with sanitizers", marked)

    def some(self, chosen: Selection, paths: list[str]) -> None:
        programs = [suite.replace("/", "_") + "_test" for suite in sorted(chosen.suites)]
        if not self.phase("build", partial(ninja, "build", *programs, *["programs"] * bool(chosen.test_files))):
            return
        if programs:
            only = ["-L", f"^({'|'.join(programs)})$", "-E", ":long$"]
            self.phase("unit suites", partial(self.ctest, "build", *only, SIMULATION_SEEDS="100", **KEEP_MEMORY))
        if chosen.test_files:
            self.service_and_engine(sorted(chosen.test_files))
        self.phase("lint", partial(lint, paths))

    def summarise(self) -> bool:
        skipped = sorted(set(self.skipped))
        print(f"\n{len(skipped)} skipped" + ":" * bool(skipped), *skipped, sep="\n  ")
        # Said again here, since a CI service may keep only the end of the output.
        for failure in self.failed:
            print(f"\nFAILED {failure}")
        print()
        for name, seconds, passed in self.times:
            print(f"{seconds:6.0f} s  {name}" + ("" if passed else ": FAILED"))
        print(f"{sum(seconds for _, seconds, _ in self.times):6.0f} s  in all")
        return all(passed for _, _, passed in self.times)


def call(words: Sequence[str], **environment: str) -> int:
    return subprocess.run(words, cwd=ROOT, env=os.environ | environment, check=False).returncode


def ninja(build: str, *targets: str) -> bool:
    return call(["ninja", "-C", build, "-j", str(CORES), *targets]) == 0


def lint(paths: list[str]) -> bool:
    return call(["ops/dev/lint", *paths]) == 0


def from_root(word: str) -> str:
    path = Path(word).resolve()
    if not path.exists() or not path.is_relative_to(ROOT):
        raise argparse.ArgumentTypeError(f"'{word}' is no file or folder of this checkout")
    return str(path.relative_to(ROOT))


def main() -> int:
    parser = argparse.ArgumentParser(prog="ops/test", description="Builds, and runs the tests and the linters.")
    parser.add_argument("--setup-seconds", type=float, default=0, help=argparse.SUPPRESS)
    parser.add_argument("paths", nargs="*", type=from_root, metavar="PATH", help="run only what bears on these")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        run = Run(Path(scratch))
        run.times.append(("install and configure", args.setup_seconds, True))
        if chosen := select(args.paths):
            run.some(chosen, args.paths)
        else:
            run.everything()
        passed = run.summarise()
    if chosen:
        print("That was a part. Bare ops/test adds the longest golden case, all the seeds, and the sanitizers.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
