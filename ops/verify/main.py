"""ops/verify-model: diffusers first, then the engine in bf16, then each lossy mode."""

import shutil
import signal
import sys
import tempfile
import time
import traceback
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from verify import options
from verify.apart import run_apart
from verify.case import USUAL, CannotVerify, Case, Plan
from verify.clips import as_mp4
from verify.engine import Engine, EngineError, Json, Refused, with_parameters
from verify.modes import BF16, Measurement, measure, timed
from verify.page import page
from verify.progress import say
from verify.report import Report
from verify.samples import cases_for
from verify.stages import CHECKS_AFTER

EXIT_STATUS = {"pass": 0, "FAIL": 1, "inconclusive": 3}
COULD_NOT_RUN = 2


def facts_of(plan: Plan, wishes: Namespace, case: Case, ranks: int) -> dict[str, str]:
    device = plan.gpus[0] if plan.gpus else "CPU"
    return {
        "model": plan.name,
        "profile": wishes.profile,
        "group": f"{ranks} x {device}" + (", on one GPU" if wishes.share_gpu and plan.gpus else ""),
        "kernels": wishes.kernels or "auto",
        "clip": f"{case.size[0]}x{case.size[1]}, {case.frames} frames, {case.steps} steps, seed {case.seed}",
        "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
    }


def judge(engine: Engine, case: Case, report: Report) -> None:
    say(f"backlot, {case.name}")
    for action, checks in CHECKS_AFTER.items():
        engine.run(action, case, BF16.name)
        report.checks.setdefault(case.name, []).extend(checks(case, BF16.name))
    report.clips[case.name]["backlot, bf16"] = as_mp4(case, BF16.name, "render")


def measure_modes(plain: Engine, wishes: Namespace, base: Json, ranks: int, case: Case, report: Report) -> None:
    """Those of a request come first and use `plain`. It then makes way for a new group for each of the others."""
    report.modes.append(timed(case, BF16, case.steps))
    for mode in wishes.modes:
        say(f"backlot, {mode.name}")
        try:
            with ExitStack() as stack:
                engine = plain
                if mode.parameters or plain.is_closed:
                    plain.close()
                    engine = stack.enter_context(Engine(wishes.engine, ranks))
                    engine.load(with_parameters(base, mode.parameters))
                report.modes.append(measure(engine, case, mode))
        except (Refused, EngineError) as error:
            report.modes.append(
                Measurement(mode.name, "refused" if isinstance(error, Refused) else "failed", str(error))
            )
        else:
            report.clips[case.name][f"backlot, {mode.name}"] = as_mp4(case, mode.name, "render")
        for file in case.folder.glob(f"{mode.name}.*.safetensors"):
            file.unlink()


def verify(wishes: Namespace, scratch: Path) -> Report:
    if not shutil.which("ffmpeg"):
        raise CannotVerify("the page's clips need ffmpeg; put it on the PATH")
    base = options.engine_options(wishes)
    with Engine(wishes.engine) as engine:
        plan = engine.plan(base)
    options.check_plan(plan, wishes)
    ranks = options.group_size(plan, wishes)
    cases = cases_for(plan, wishes, scratch)
    report = Report(facts_of(plan, wishes, cases[0], ranks))
    report.facts |= run_apart("verify.reference_run", "run", plan, *cases)

    report.prompts = {case.name: case.prompt for case in cases}
    report.clips = {case.name: {"diffusers, bf16": as_mp4(case, USUAL, "decode")} for case in cases}

    say(f"backlot: loading on {report.facts['group']}")
    try:
        with Engine(wishes.engine, ranks) as engine:
            report.facts["fingerprint"] = engine.load(base)
            for case in cases:
                judge(engine, case, report)
            measure_modes(engine, wishes, base, ranks, cases[0], report)
    except EngineError as error:
        report.engine_error = str(error)
    return report


def main() -> int:
    wishes = options.parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Before the work, so that a folder that cannot be written to does not waste it.
        tempfile.TemporaryFile(dir=wishes.output.parent).close()
        with tempfile.TemporaryDirectory(prefix="backlot-verify-") as scratch:
            report = verify(wishes, Path(scratch))
        print(report.as_text(), flush=True)
        wishes.output.write_text(page(report), encoding="utf-8", errors="replace")
        wishes.output.with_suffix(".json").write_text(report.as_json())
    except (CannotVerify, OSError) as error:
        print(f"backlot: {error}", file=sys.stderr)
        return COULD_NOT_RUN
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except Exception:  # Python's own status would be that of a failed stage.
        traceback.print_exc()
        return COULD_NOT_RUN
    say(f"wrote {wishes.output} and {wishes.output.with_suffix('.json')}")
    return EXIT_STATUS[report.verdict]


if __name__ == "__main__":
    sys.exit(main())
