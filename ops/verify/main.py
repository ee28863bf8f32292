"""ops/verify-model: diffusers first, then the engine in bf16, then each lossy mode."""

import shutil
import signal
import sys
import tempfile
import time
import traceback
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from verify import options
from verify.apart import run_apart
from verify.case import USUAL, CannotVerify, Case, Plan
from verify.clips import as_mp4
from verify.engine import Engine, EngineError, Refused, TimedOut, with_parameters
from verify.modes import BF16, Measurement, measure, timed
from verify.page import page
from verify.progress import say
from verify.report import Report
from verify.samples import cases_for
from verify.stages import CHECKS_AFTER

EXIT_STATUS = {"pass": 0, "FAIL": 1, "inconclusive": 3}
COULD_NOT_RUN = 2
MODE_STATES = {Refused: "refused", TimedOut: "timed out", EngineError: "failed"}


def facts_of(plan: Plan, wishes: Namespace, case: Case, ranks: int) -> dict[str, str]:
    device = plan.gpus[0] if plan.gpus else "CPU"
    return {
        "model": plan.name,
        "profile": wishes.profile,
        **({"adapter": ", ".join(map(str, plan.adapters))} if plan.adapters else {}),
        "group": f"{ranks} x {device}" + (", on one GPU" if wishes.share_gpu and plan.gpus else ""),
        "kernels": (wishes.kernels or "auto") + (f", sparse {wishes.sparse_kernel}" if wishes.sparse_kernel else ""),
        "clip": f"{case.size[0]}x{case.size[1]}, {case.frames} frames, {case.steps} steps, seed {case.seed}",
        "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
    }


def judge(engine: Engine, case: Case, report: Report) -> None:
    say(f"backlot, {case.name}")
    for action, checks in CHECKS_AFTER.items():
        engine.run(action, case, BF16.name)
        report.checks.setdefault(case.name, []).extend(checks(case, BF16.name))
    report.clips[case.name]["backlot, bf16"] = as_mp4(case, BF16.name, "render")


def time_limit(like_work: float) -> float:
    """For one order to the engine, given the seconds that more work than that has taken. It is only to end a hang, so
    it also allows for first kernel trials in which several candidates hang for their minute."""
    return 600 + 5 * like_work


def save(report: Report, output: Path) -> None:
    """Each file is replaced whole, so that an interruption leaves the last report."""
    for file, text in ((output, page(report)), (output.with_suffix(".json"), report.as_json())):
        with tempfile.TemporaryDirectory(prefix=".backlot-verify-", dir=output.parent) as folder:
            draft = Path(folder) / file.name
            draft.write_text(text, encoding="utf-8", errors="replace")
            draft.replace(file)


def measure_modes(plain: Engine, start: Callable[[], Engine], wishes: Namespace, case: Case, report: Report) -> None:
    """Those of a request come first and use `plain`. It then makes way for a new group for each of the others."""
    for row, mode in enumerate(wishes.modes, 1):
        say(f"backlot, {mode.name}")
        try:
            with ExitStack() as stack:
                engine = plain
                if mode.parameters or plain.is_closed:
                    plain.close()
                    engine = stack.enter_context(start())
                    loaded = engine.load(with_parameters(options.engine_options(wishes), mode.parameters))
                    report.mode_facts |= {
                        f"{name} ({mode.name})": value
                        for name, value in loaded.items()
                        if name.startswith("kernel_") and value != report.facts.get(name)
                    }
                report.modes[row] = measure(engine, case, mode)
        except (Refused, EngineError) as error:
            report.modes[row] = Measurement(mode.name, MODE_STATES[type(error)], str(error))
        else:
            report.clips[case.name][f"backlot, {mode.name}"] = as_mp4(case, mode.name, "render")
        save(report, wishes.output)
        for file in case.folder.glob(f"{mode.name}.*.safetensors"):
            file.unlink()


def run_engine(wishes: Namespace, ranks: int, cases: tuple[Case, Case], report: Report, limit: float) -> None:
    """The verdict on bf16 is shown and saved before any lossy mode can lose it."""
    say(f"backlot: loading on {report.facts['group']}")
    started = time.monotonic()
    with Engine(wishes.engine, ranks, limit) as engine:
        try:
            report.facts |= engine.load(options.engine_options(wishes))
            for case in cases:
                judge(engine, case, report)
        except EngineError as error:
            report.engine_error = str(error)
        else:
            report.is_judged = True
            report.modes = [timed(cases[0], BF16, cases[0].steps)]
            report.modes += [Measurement(mode.name, "unfinished", "the run did not get here") for mode in wishes.modes]
        print(report.stages_as_text(), flush=True)
        save(report, wishes.output)
        if not report.is_judged:
            return

        engine.time_limit = time_limit(time.monotonic() - started)
        measure_modes(engine, lambda: Engine(wishes.engine, ranks, engine.time_limit), wishes, cases[0], report)
    print(f"\n{report.modes_as_text()}", flush=True)


def verify(wishes: Namespace, scratch: Path) -> Report:
    if not shutil.which("ffmpeg"):
        raise CannotVerify("the page's clips need ffmpeg; put it on the PATH")
    with Engine(wishes.engine) as engine:
        plan = engine.plan(options.engine_options(wishes))
    options.check_plan(plan, wishes)
    ranks = options.group_size(plan, wishes)
    cases = cases_for(plan, wishes, scratch)
    report = Report(facts_of(plan, wishes, cases[0], ranks))
    say(f"verifying {plan.name} as {wishes.profile}, from {plan.folder}")

    started = time.monotonic()
    report.facts |= run_apart("verify.reference_run", "run", plan, *cases)
    report.prompts = {case.name: case.prompt for case in cases}
    report.clips = {case.name: {"diffusers, bf16": as_mp4(case, USUAL, "decode")} for case in cases}
    save(report, wishes.output)

    run_engine(wishes, ranks, cases, report, time_limit(time.monotonic() - started))
    return report


def main() -> int:
    wishes = options.parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Before the work, so that a folder that cannot be written to does not waste it.
        tempfile.TemporaryFile(dir=wishes.output.parent).close()
        with tempfile.TemporaryDirectory(prefix="backlot-verify-") as scratch:
            report = verify(wishes, Path(scratch))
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
