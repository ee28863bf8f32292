"""What diffusers and the engine are both asked, and the files in which they answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]
Arrays = dict[str, Array]

EXACT = "float32"  # diffusers in float32, which stands for the truth.
USUAL = "diffusers"  # diffusers as it is usually run: in bf16, and on a GPU with its video decoder in float16.
FPS, SAMPLE_RATE = 24, 32000


class CannotVerify(Exception):
    """Its text names the cause and the remedy."""


@dataclass(frozen=True)
class Plan:
    """What the engine makes of its options, before it loads."""

    folder: Path
    name: str
    original_layout: bool
    adapters: list[Path]
    random_weights: bool
    distilled: bool
    steps: int
    ladder: list[float]
    shifts: list[float]  # Of the picture and of the sound.
    sparsity: float | None  # None for dense attention.
    gpus: list[str]
    group_sizes: list[int]
    demo_size: tuple[int, int] | None


@dataclass(frozen=True)
class Case:
    """A request. Each source of results has a file in the folder for each action of `backlot-rank stages`."""

    name: str
    folder: Path
    prompt: str
    size: tuple[int, int]
    frames: int
    steps: int
    probes: tuple[int, ...]  # The steps, from 0, at which the transformer is compared.
    seed: int = 0
    frame_stride: int = 1  # Of the decoded frames that are compared.

    @property
    def given(self) -> Path:
        """Each stage's input, as diffusers had it. workers/models/h3/stages.hpp lists the tensors."""
        return self.folder / "given.safetensors"

    def path(self, source: str, action: str) -> Path:
        return self.folder / f"{source}.{action}.safetensors"

    def read(self, source: str, action: str) -> Arrays:
        return load_file(self.path(source, action))

    def write(self, source: str, action: str, results: Arrays) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        save_file(results, self.path(source, action))
