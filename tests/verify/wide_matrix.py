"""The cells of test_widths.py, and how any choice of them is run with the fewest loads."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

from programs import RANK
from verify.apart import run_apart
from verify.case import USUAL, Case
from verify.distances import Distance
from verify.engine import Engine, EngineError, Refused
from verify.progress import say
from verify.report import aligned, check_table, listed
from verify.stages import audio_decoder_check, transformer_checks, video_decoder_check

TIME_LIMIT = 300  # For one load or one forward, so that a hang fails only its own cell.

# The engine rounds where its yardstick does, or less often, so it should lie no farther from float32. Over this many
# values two such distances differ by a few percent. A fault as large as the rounding itself would make it 1.41 times.
MARGINS = Distance(1.25, 2)

# The decoder is apart from the transformer, so one load tries INT8 in both.
MODES = {
    "float32": {"precision": "float32"},
    "bf16": {"precision": "bf16"},
    "fp8": {"precision": "fp8"},
    "int8": {"precision": "int8", "decoder_precision": "int8"},
    "int8_attention": {"precision": "bf16", "attention_precision": "int8"},
}


@dataclass(frozen=True)
class Clip:
    size: tuple[int, int]
    frames: int
    first_frame: bool = False

    def __str__(self):
        return f"{self.size[0]}x{self.size[1]}x{self.frames}"


LONGEST = Clip((1344, 768), 362)
# Plain weights attend to all rows nearly alike, so a fault in attention shows with harsh ones. Those get the longest.
CLIPS = {
    ("release", "plain"): [Clip((960, 544), 124)],
    ("release", "harsh"): [Clip((1344, 768), 22, first_frame=True), LONGEST],
    ("small", "plain"): [Clip((96, 64), 39)],
    ("small", "harsh"): [Clip((288, 160), 22, first_frame=True)],
}


@dataclass(frozen=True)
class Cell:
    widths: str
    kernels: str
    ranks: int
    weights: str
    attention: str
    mode: str
    clip: Clip

    def __str__(self):
        group = f"{self.widths}-{self.kernels}_kernels-ranks{self.ranks}"
        return f"{group}-{self.weights}_weights-{self.attention}-{self.mode}-{self.clip}"

    @property
    def model(self):
        return f"{self.weights}-{self.attention}"

    @property
    def source(self):
        return f"{self.kernels}-{self.ranks}-{self.mode}"

    @property
    def decodes(self):
        """A longer clip only has more of the same tiles, and attention in the transformer is nothing to the decoder."""
        return self.attention == "dense" and self.mode in ("float32", "bf16", "int8") and self.clip is not LONGEST


def cells(widths, kernel_sets, modes):
    """Loads on four ranks take most of the time, so there only the first kernel set has the plain weights too."""
    rows = itertools.product(kernel_sets, (1, 4), ("plain", "harsh"), ("dense", "sparse"), modes)
    every = (Cell(widths, *row, clip) for row in rows for clip in CLIPS[widths, row[2]])
    return [cell for cell in every if cell.ranks == 1 or cell.weights == "harsh" or cell.kernels == kernel_sets[0]]


class KernelWarning(Exception):
    """A candidate was passed over, so the cell would test another kernel than it means to."""


def is_crowded_out(error):
    """A trial takes up to 20 GB. One that found no room is not cached, so the next load holds it again."""
    return "out of memory" in str(error).lower() or (isinstance(error, KernelWarning) and " untried" in str(error))


def grouped(items, key):
    groups = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


class Matrix:
    """Runs those cells, which are all of one widths."""

    def __init__(self, root, chosen):
        self.root = root
        self.device = "cuda" if chosen[0].widths == "release" else "cpu"
        self.errors = {}
        self.kernels = {}  # For each cell that has loaded: each operation's candidates, with the one in use first.
        self.room_for_longest = threading.Lock()
        models = {
            model: ({cell.clip: self.case(cell) for cell in each}, {cell.clip for cell in each if cell.decodes})
            for model, each in grouped(chosen, lambda cell: cell.model).items()
        }
        run_apart("wide_reference", "run", root, chosen[0].widths, self.device, models, {cell.mode for cell in chosen})
        self.run_side_by_side(chosen)
        crowded_out = [cell for cell, error in self.errors.items() if is_crowded_out(error)]
        self.errors = {cell: error for cell, error in self.errors.items() if cell not in crowded_out}
        for of_a_group in grouped(crowded_out, lambda cell: (cell.ranks, cell.kernels)).values():
            self.run_group(of_a_group)

    def case(self, cell):
        folder = self.root / "results" / f"{cell.model}-{cell.clip}"
        prompt = "A red ball bounces on a wooden floor. " * 5
        return Case(str(cell), folder, prompt, cell.clip.size, cell.clip.frames, steps=4, probes=(2,), frame_stride=5)

    def options(self, cell):
        parameters = MODES[cell.mode] | ({} if cell.kernels == "auto" else {"kernels": cell.kernels})
        model = str(self.root / cell.model)
        return {"model": model, "device": self.device, "share_gpu": True, "cpu_threads": 1, "parameters": parameters}

    def run_side_by_side(self, chosen):
        """Loads mostly keep the host busy, so they overlap. 80 GB holds these groups and one of the longest clips."""
        with ThreadPoolExecutor(1) as of_one, ThreadPoolExecutor(2) as of_four:
            groups = grouped(chosen, lambda cell: (cell.ranks, cell.kernels)).values()
            runs = [(of_one if each[0].ranks == 1 else of_four).submit(self.run_group, each) for each in groups]
        for run in runs:
            run.result()

    def run_group(self, chosen):
        """A group serves all loads of one kernel set, and each load all of its clips. One that fails is replaced."""
        loads = list(grouped(chosen, lambda cell: (cell.model, cell.mode)).values())
        while loads:
            with Engine(RANK, chosen[0].ranks, TIME_LIMIT) as engine:
                while loads and not engine.is_closed:
                    self.run_load(engine, loads.pop(0))

    def run_load(self, engine, of_a_load):
        try:
            loaded = engine.load(self.options(of_a_load[0]))
            if "kernel_warning" in loaded:
                raise KernelWarning(loaded["kernel_warning"])
            kernels = {name: value for name, value in loaded.items() if name.startswith("kernel_")}
            self.kernels |= dict.fromkeys(of_a_load, kernels)
            say(f"loaded {of_a_load[0].source} {of_a_load[0].model}\n{listed(kernels)}")
            for cell in of_a_load:
                with self.room_for_longest if cell.clip is LONGEST else nullcontext():
                    for action in ["velocities"] + ["decode"] * cell.decodes:
                        engine.run(action, self.case(cell), cell.source)
                say(f"{cell}\n{aligned(check_table(self.checks(cell)))}")
        except (EngineError, KernelWarning, Refused) as error:
            self.errors |= dict.fromkeys(of_a_load, error)

    def checks(self, cell, as_mode=None):
        """By the yardsticks of its own mode, or of another. Raises what stopped the engine, if anything did."""
        if cell in self.errors:
            raise self.errors[cell]
        mode, case = as_mode or cell.mode, self.case(cell)
        yardstick = {"float32": "float32", "bf16": USUAL}.get(mode, f"imitated-{mode}")
        checks = transformer_checks(case, cell.source, yardstick, MARGINS)
        if cell.decodes:
            yardstick = yardstick if mode == "int8" else USUAL
            checks += [
                video_decoder_check(case, cell.source, yardstick, MARGINS),
                audio_decoder_check(case, cell.source),
            ]
        return checks
