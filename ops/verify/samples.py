"""The two requests that ops/verify-model makes."""

from argparse import Namespace
from pathlib import Path

from verify.case import Case, Plan

TRAINED_SIZE = (1344, 768)
TOY_SIZE = (448, 256)
TOY_PROMPT = "a red ball bounces"
# In the form that the release was trained on.
PROMPT = """\
integrated_multimodal_description: [Shot 1] Live-action, cinematic. A medium shot frames a potter in a clay-spattered \
blue apron, seated at her wheel in a small workshop. Morning sun falls through a window on the left and lights the \
shelves of unglazed bowls behind her. The camera pushes in slowly as her wet hands draw the spinning clay up into a \
tall vase. She leans back, smiles, and the woman with a warm, low voice (S1) says: <d>[English] There. That one is a \
keeper.</d>

overall_soundscape: The wheel hums steadily, wet clay squelches under her fingers, and sparrows chirp outside.

non_diegetic_music: A quiet fingerpicked acoustic guitar at a slow tempo."""
FIRST_FRAME_LINE = (
    "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced.\n\n"
)


def probes_for(steps: int) -> tuple[int, ...]:
    """The first, the last, and one at a middling noise level. Of 50, that is the stalest that step skipping skips."""
    return tuple(sorted({0, max(0, steps * 4 // 5 - 1), steps - 1}))


def cases_for(plan: Plan, wishes: Namespace, scratch: Path) -> tuple[Case, Case]:
    """A prompt alone, and that with a first frame."""
    is_toy = plan.demo_size or plan.random_weights
    prompt = wishes.prompt or (TOY_PROMPT if is_toy else PROMPT)
    size = wishes.size or plan.demo_size or (TOY_SIZE if is_toy else TRAINED_SIZE)
    steps = wishes.steps or plan.steps
    rest = size, wishes.frames, steps, probes_for(steps), wishes.seed
    lead = FIRST_FRAME_LINE if prompt.startswith("integrated_multimodal_description:") else ""
    alone = Case("a prompt alone", scratch / "alone", prompt, *rest)
    return alone, Case("with a first frame", scratch / "with-picture", lead + prompt, *rest)
