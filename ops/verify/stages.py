"""Each stage's check, from the files that diffusers and the engine have left for a case."""

from collections.abc import Callable, Sequence

from verify.case import EXACT, USUAL, Array, Arrays, Case
from verify.distances import Check, Distance, distance, picture_distance, token_distance

PARTS = {"video": "picture", "audio": "sound"}

# Two runs that round as often lie about as far from float32, and the engine rounds less often, since it fuses. A worst
# part is a few thousand values, and so varies more.
MARGINS = Distance(2, 4)
# There each side has its own text encoder's result, whose largest tokens may differ widely. A wrong join is gross.
END_TO_END_MARGINS = Distance(3, 6)
KEYFRAME_LIMIT = 1e-3  # Its latents pass through float16, where neighbours lie this far apart.
SOUND_LIMIT = 1e-3  # 60 dB. The decoder's sines magnify float32's rounding, layer after layer.


def rounding_check(
    stage: str,
    results: list[Array],
    margins: Distance,
    measure: Callable[[Array, Array], Distance] = distance,
) -> Check:
    """`results` are the engine's, the yardstick's and float32's."""
    ours, yardstick, exact = results
    return Check.beside(stage, measure(ours, exact), measure(yardstick, exact), margins)


def encoder_checks(case: Case, source: str) -> list[Check]:
    ours, _, exact = all_three = [case.read(each, "encode") for each in (source, USUAL, EXACT)]

    def same(stage: str, name: str, limit: float) -> Check:
        return Check.exact(stage, distance(ours[name], exact[name]), limit)

    def near(stage: str, name: str) -> Check:
        return rounding_check(stage, [each[name] for each in all_three], MARGINS, token_distance)

    checks = [same("tokens", "tokens", 0), same("positions", "positions", 1e-6), same("schedule", "schedule", 1e-6)]
    checks += [same(f"noise, {part}", f"{name}.0", 1e-5) for name, part in PARTS.items()]
    if "vision" in exact:
        checks += [same("keyframe encoder", "input_rows", KEYFRAME_LIMIT), near("vision tower", "vision")]
    return [*checks, near("text encoder", "text")]


def step_checks(stage: str, results: list[Arrays], steps: Sequence[int], margins: Distance) -> list[Check]:
    """Much of a step's error is common to all rows, above all for the sound, so it varies by chance from run to run.
    The limit therefore follows from the yardstick's worst step."""
    ours, theirs, exact = results
    usual = {key: distance(theirs[key], exact[key]) for key in exact}
    return [
        Check.beside(
            f"{stage}, step {step + 1}, {part}",
            distance(ours[f"{name}.{step}"], exact[f"{name}.{step}"]),
            usual[f"{name}.{step}"],
            margins,
            *(each for key, each in usual.items() if key.startswith(name)),
        )
        for step in steps
        for name, part in PARTS.items()
    ]


def transformer_checks(case: Case, source: str, yardstick: str = USUAL, margins: Distance = MARGINS) -> list[Check]:
    results = [case.read(each, "velocities") for each in (source, yardstick, EXACT)]
    return step_checks("transformer", results, case.probes, margins)


def video_decoder_check(case: Case, source: str, yardstick: str = USUAL, margins: Distance = MARGINS) -> Check:
    frames = [case.read(each, "decode")["frames"] for each in (source, yardstick, EXACT)]
    return rounding_check("video decoder", frames, margins, picture_distance)


def audio_decoder_check(case: Case, source: str) -> Check:
    ours, exact = (case.read(each, "decode")["sound"] for each in (source, EXACT))
    return Check.exact("audio decoder", distance(ours, exact, part=3200), SOUND_LIMIT)


def end_to_end_checks(case: Case, source: str) -> list[Check]:
    """Of how far a served request's first step moves the noise, which shows that the stages are rightly joined."""
    noise = case.read(EXACT, "encode")
    results = [case.read(each, "render") for each in (source, USUAL, EXACT)]
    moves = {part: [each[f"{name}.1"] - noise[f"{name}.0"] for each in results] for name, part in PARTS.items()}
    return [rounding_check(f"first step as served, {part}", moves[part], END_TO_END_MARGINS) for part in moves]


def resumed_checks(case: Case, source: str) -> list[Check]:
    """The same for later steps, which the served loop takes from a resume point that holds diffusers' rows."""
    results = [case.read(each, "resume") for each in (source, USUAL, EXACT)]
    return step_checks("resumed as served", results, [step for step in case.probes if step > 0], END_TO_END_MARGINS)


# What can be judged once the engine has done each action.
CHECKS_AFTER: dict[str, Callable[[Case, str], list[Check]]] = {
    "encode": encoder_checks,
    "velocities": transformer_checks,
    "decode": lambda case, source: [video_decoder_check(case, source), audio_decoder_check(case, source)],
    "render": end_to_end_checks,
    "resume": resumed_checks,
}
