"""The lossy modes, and what each changes of the engine's own result in bf16. They are measured, not judged."""

from dataclasses import dataclass, field, replace

from verify.case import Case
from verify.distances import distance, picture_distance
from verify.engine import Engine
from verify.stages import PARTS


@dataclass(frozen=True)
class Mode:
    name: str
    parameters: dict[str, object] = field(default_factory=dict)  # Of the load.
    fields: dict[str, object] = field(default_factory=dict)  # Of the request.
    share_of_steps: float = 1

    @property
    def changes_decoder(self) -> bool:
        return "decoder_precision" in self.parameters


BF16 = Mode("bf16")
LOSSY_MODES = {
    mode.name: mode
    for mode in (
        Mode("step-skipping", fields={"step_skipping": True}),
        Mode("res-multistep", fields={"sampler": "res_multistep"}, share_of_steps=0.4),
        Mode("fp8", {"precision": "fp8"}),
        Mode("int8", {"precision": "int8"}),
        Mode("int8-attention", {"attention_precision": "int8"}),
        Mode("int8-decoder", {"decoder_precision": "int8"}),
    )
}


@dataclass
class Measurement:
    mode: str
    state: str = "measured"  # Or "refused", "failed", "timed out" or "unfinished".
    why: str | None = None
    steps: int | None = None
    step_error: dict[str, float] | None = None  # For picture and sound, the worst of the probed steps.
    decoder_psnr: float | None = None
    clip_psnr: float | None = None  # Of whole clips, so it measures sameness and not quality.
    denoising_seconds: float | None = None
    decoding_seconds: float | None = None


def timed(case: Case, mode: Mode, steps: int) -> Measurement:
    denoising, decoding = case.read(mode.name, "render")["seconds"].tolist()
    return Measurement(mode.name, steps=steps, denoising_seconds=denoising, decoding_seconds=decoding)


def measure(engine: Engine, case: Case, mode: Mode) -> Measurement:
    """The engine has the mode's load, and bf16 has left its results."""
    # Each of these runs before the render, which then finds its kernels ready, as a server's second request does.
    for action in ("velocities", "decode"):
        engine.run(action, case, mode.name, mode.fields)
    steps = max(1, round(mode.share_of_steps * case.steps))
    engine.run("render", replace(case, steps=steps), mode.name, mode.fields)

    def psnr(action: str) -> float:
        return picture_distance(*(case.read(each.name, action)["frames"] for each in (mode, BF16))).decibels

    found = timed(case, mode, steps)
    found.clip_psnr = psnr("render")
    if mode.changes_decoder:
        found.decoder_psnr = psnr("decode")
    else:
        ours, plain = (case.read(each.name, "velocities") for each in (mode, BF16))
        found.step_error = {
            part: max(distance(ours[f"{name}.{step}"], plain[f"{name}.{step}"]).whole for step in case.probes)
            for name, part in PARTS.items()
        }
    return found
