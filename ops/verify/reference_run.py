"""All that diffusers does for ops/verify-model. It has a process to itself, whose end frees the GPU."""

import diffusers
import torch

from verify.case import EXACT, USUAL, Array, Case, Plan
from verify.progress import say
from verify.reference import Encoded, Reference, Tensors, as_arrays, named


def write_moves(reference: Reference, request: Encoded, exact_velocities: Tensors) -> None:
    """How far each probed step moved the rows in bf16, and how far it would have in float32."""
    moves: dict[str, Tensors] = {USUAL: {}, EXACT: {}}
    for step in request.case.probes:
        video, audio = request.rows(step)
        exact = reference.advance(request, step, (exact_velocities[f"video.{step}"], exact_velocities[f"audio.{step}"]))
        for source, after in ((USUAL, request.rows(step + 1)), (EXACT, exact)):
            moves[source] |= named(step, (after[0] - video, after[1] - audio))
    for source, each in moves.items():
        request.case.write(source, "resume", as_arrays(each))


def run_case(reference: Reference, case: Case, picture: Array | None) -> Array:
    """Makes a clip in bf16, and repeats each stage in float32 on that run's input. Returns the middle picture."""
    say(f"diffusers, {case.name}: the encoders")
    request = reference.encode(case, picture)
    rows = len(request.given["positions"])

    with reference.transformer(torch.bfloat16, rows):
        for step in range(case.steps):
            if step % 10 == 0:
                say(f"diffusers, {case.name}: step {step + 1} of {case.steps} in bf16")
            velocity = reference.velocity(request, step, request.usual_text)
            request.given |= named(step + 1, reference.advance(request, step, velocity))
        case.write(USUAL, "render", as_arrays(named(1, request.rows(1))))
        reference.probe(request, USUAL)

    say(f"diffusers, {case.name}: {len(case.probes)} steps in float32")
    with reference.transformer(torch.float32, rows):
        exact = reference.probe(request, EXACT)
    first = reference.advance(request, 0, (exact["video.0"], exact["audio.0"]))
    case.write(EXACT, "render", as_arrays(named(1, first)))
    write_moves(reference, request, exact)
    request.save()

    say(f"diffusers, {case.name}: the decoders")
    return reference.decode(request)


def run(plan: Plan, alone: Case, with_picture: Case) -> dict[str, str]:
    """The first frame comes from the first clip, so it is a picture of the kind that the model knows."""
    reference = Reference(plan)
    run_case(reference, with_picture, run_case(reference, alone, None))
    return {"diffusers": diffusers.__version__, "torch": torch.__version__}
