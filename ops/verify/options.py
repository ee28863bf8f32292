"""The command line of ops/verify-model, and what it cannot judge."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from verify.case import CannotVerify, Plan
from verify.engine import Json
from verify.modes import LOSSY_MODES, Mode
from verify.variables import NO, YES, follow_variables

OPS = Path(__file__).resolve().parents[1]
DEMO = (OPS if (OPS / "models").is_dir() else OPS.parent) / "models/demo"  # An installation has it beside ops/.
PROFILES: dict[str, Json] = {"h3": {}, "fast-h3": {"fast": True}, "fast-h3-8": {"fast": True, "eight_step": True}}
USUAL_WISHES = {"model": str(DEMO), "revision": "", "profile": "h3", "device": "auto", "share_gpu": False}
USUAL_GROUP_SIZE = 4
NO_LTX2 = "LTX-2 cannot be verified, only MiniMax-H3; `backlot qualify` checks that it serves"
NO_REFERENCES = "h3-ref cannot be verified; --profile h3 covers its decoders, its text encoder and its blocks' code"


def number(rule: str, holds: Callable[[int], bool]) -> Callable[[str], int]:
    def parse(word: str) -> int:
        if not word.isdecimal() or not holds(int(word)):
            raise argparse.ArgumentTypeError(f"must be {rule}, not '{word}'")
        return int(word)

    return parse


def size(word: str) -> tuple[int, int]:
    sides = [int(side) for side in word.split("x")] if re.fullmatch(r"\d+x\d+", word) else [0, 0]
    if any(side == 0 or side % 32 for side in sides) or sides[0] * sides[1] > 1344 * 768:
        raise argparse.ArgumentTypeError(f"must be multiples of 32 with at most the area of 1344x768, not '{word}'")
    return sides[0], sides[1]


def modes(word: str) -> list[Mode]:
    names = [] if word == "none" else word.split(",")
    if unknown := [name for name in names if name not in LOSSY_MODES]:
        raise argparse.ArgumentTypeError(f"'{unknown[0]}' is not none, nor one of {', '.join(LOSSY_MODES)}")
    return [mode for name, mode in LOSSY_MODES.items() if name in names]


def truth(word: str) -> bool:
    if word.lower() not in YES + NO:
        raise argparse.ArgumentTypeError(f"must be true or false, not '{word}'")
    return word.lower() in YES


def profile(word: str) -> str:
    if word in PROFILES:
        return word
    if "," in word:
        raise argparse.ArgumentTypeError(f"a run verifies one profile, not '{word}'; pass each in turn as --profile")
    why = NO_LTX2 if word.startswith("ltx") else NO_REFERENCES if word == "h3-ref" else None
    raise argparse.ArgumentTypeError(why or f"must be one of {', '.join(PROFILES)}, not '{word}'")


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ops/verify-model",
        description="Runs diffusers and then backlot on the same weights, judges each stage, measures each lossy mode, "
        "and writes a page with the clips side by side.",
        epilog="A flag that `backlot serve` has too can also be BACKLOT_<FLAG> in the environment. "
        "The exit status is 0 for a pass, 1 for a failure, 2 if it could not run, and 3 if it cannot tell.",
    )
    add = parser.add_argument
    add("--model", help="a folder, or a hub id in the Hugging Face cache (default: the demo model)")
    add("--revision", help="for a hub id: a commit, branch or tag (default: main)")
    add("--profile", type=profile, help=f"{', '.join(PROFILES)} (default: h3)")
    add("--output", type=Path, default=Path("verification.html"), metavar="PAGE", help="(default: %(default)s)")
    add("--overwrite", action="store_true", help="replace that page, and the JSON beside it")
    add("--device", choices=["auto", "cpu", "cuda"])
    add(
        "--group-size", type=int, metavar="N", help="GPUs in the group: 1, 2, 4 or 8 (default: 4, or the most that fit)"
    )
    add("--share-gpu", nargs="?", type=truth, const=True, metavar="BOOL", help="put all ranks on one GPU")
    add("--kernels", choices=["auto", "hopper", "portable", "plain"], help="as for `backlot serve`")
    add("--sparse-kernel", choices=["auto", "portable", "hopper", "nvidia"], help="as for `backlot serve`")
    everything = list(LOSSY_MODES.values())
    add("--modes", type=modes, default=everything, help=f"none, or some of {','.join(LOSSY_MODES)} (default: all)")
    add("--prompt", help="(default: one that suits the model)")
    add("--size", type=size, metavar="WxH", help="(default: 1344x768, or 448x256 for a toy)")
    frames = number("17n + 5, from 22 to 362", lambda count: count % 17 == 5 and 22 <= count <= 362)
    add("--frames", type=frames, default=124, metavar="N", help="17n + 5 (default: %(default)s)")
    add("--steps", type=number("from 1 to 200", lambda count: 1 <= count <= 200), help="(default: the model's)")
    add("--seed", type=number("a whole number below 2^63", lambda seed: seed < 1 << 63), default=0)
    add("--engine", type=Path, required=True, help=argparse.SUPPRESS)  # backlot-rank, from the launcher.
    wishes = parser.parse_args(words)
    follow_variables(parser, wishes)
    vars(wishes).update({name: usual for name, usual in USUAL_WISHES.items() if getattr(wishes, name) is None})

    if wishes.prompt is not None and not wishes.prompt.strip():
        parser.error("--prompt is empty")
    if wishes.output.suffix != ".html" or not wishes.output.parent.is_dir():
        parser.error(f"--output must be an .html file in a folder that exists, not '{wishes.output}'")
    for file in (wishes.output, wishes.output.with_suffix(".json")):
        if file.exists() and not wishes.overwrite:
            parser.error(f"{file} exists; pass --overwrite, or another --output")
    return wishes


def engine_options(wishes: argparse.Namespace) -> Json:
    if (Path(wishes.model) / "connectors").is_dir() or re.match(r"[^/]+/(FastVideo-)?LTX-?2", wishes.model, re.I):
        raise CannotVerify(NO_LTX2)
    kernels = {name: chosen for name in ("kernels", "sparse_kernel") if (chosen := getattr(wishes, name))}
    parameters = PROFILES[wishes.profile] | {"precision": "bf16"} | kernels
    return {name: getattr(wishes, name) for name in ("model", "revision", "device", "share_gpu")} | {
        "parameters": parameters
    }


def check_plan(plan: Plan, wishes: argparse.Namespace) -> None:
    if plan.original_layout:
        raise CannotVerify(
            f"{plan.folder} is in MiniMax's original layout, which diffusers' pipeline cannot read; "
            "`ops/pull-model --layout diffusers` fetches the same weights in its own"
        )
    if plan.ladder and wishes.steps not in (None, plan.steps):
        raise CannotVerify(f"this model takes exactly {plan.steps} steps; leave --steps out")


def group_size(plan: Plan, wishes: argparse.Namespace) -> int:
    """As `backlot serve` chooses it."""
    gpus = 0 if wishes.share_gpu else len(plan.gpus)
    if wishes.group_size is None:
        return max((each for each in plan.group_sizes if each <= min(USUAL_GROUP_SIZE, gpus)), default=1)
    wanted: int = wishes.group_size
    if wanted not in plan.group_sizes:
        allowed = ", ".join(map(str, plan.group_sizes))
        raise CannotVerify(f"this model cannot be split over {wanted} ranks; --group-size can be {allowed}")
    if 0 < gpus < wanted:
        raise CannotVerify(f"{wanted} ranks need {wanted} GPUs, but {gpus} can be seen; check CUDA_VISIBLE_DEVICES")
    return wanted
