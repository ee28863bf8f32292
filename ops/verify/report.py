"""What a run found, as tables, as text and as JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from verify.distances import Check, Verdict
from verify.modes import Measurement

Table = list[list[str]]  # Its first row has the headings. A short row's last cell takes the rest of its width.


@dataclass
class Report:
    facts: dict[str, str]
    prompts: dict[str, str] = field(default_factory=dict)  # These three are by request.
    checks: dict[str, list[Check]] = field(default_factory=dict)
    clips: dict[str, dict[str, bytes]] = field(default_factory=dict)
    modes: list[Measurement] = field(default_factory=list)
    mode_facts: dict[str, str] = field(default_factory=dict)  # The kernels of each mode, where they are not bf16's.
    engine_error: str | None = None  # What stopped it in bf16, where diffusers had run.
    is_judged: bool = False  # The engine has been through every stage.

    def stages(self, verdict: Verdict) -> list[str]:
        checks = ((request, check) for request, each in self.checks.items() for check in each)
        return [f"{check.stage} ({request})" for request, check in checks if check.verdict == verdict]

    def failures(self) -> list[str]:
        modes = [f"the mode {each.mode}" for each in self.modes if each.state in ("failed", "timed out")]
        return self.stages("FAIL") + modes + ([f"the engine stopped: {self.engine_error}"] if self.engine_error else [])

    @property
    def verdict(self) -> Verdict:
        if self.failures():
            return "FAIL"
        return "pass" if self.is_judged and not self.stages("inconclusive") else "inconclusive"

    def summary(self) -> str:
        if failures := self.failures():
            return f"FAIL: {'; '.join(failures)}."
        if not self.is_judged:
            return "Unfinished: diffusers has run, but backlot has not been judged."
        if unsure := self.stages("inconclusive"):
            return f"Inconclusive: diffusers itself lies too far from float32 to judge {'; '.join(unsure)}."
        return f"Pass: backlot agrees with diffusers in all {len(self.stages('pass'))} checks of {self.facts['model']}."

    def stages_as_text(self) -> str:
        sections = [f"{request}\n{aligned(check_table(checks))}" for request, checks in self.checks.items()]
        return "\n\n".join([listed(self.facts), *sections, self.summary()])

    def modes_as_text(self) -> str:
        sections = [f"against bf16\n{aligned(mode_table(self.modes))}", listed(self.mode_facts), self.summary()]
        return "\n\n".join(filter(None, sections))

    def as_json(self) -> str:
        requests = [
            {"name": name, "prompt": self.prompts[name], "checks": [asdict(c) | {"verdict": c.verdict} for c in checks]}
            for name, checks in self.checks.items()
        ]
        whole = {
            "verdict": self.verdict,
            "summary": self.summary(),
            **self.facts,
            **self.mode_facts,
            "requests": requests,
            "modes": list(map(asdict, self.modes)),
        }
        return json.dumps(finite(whole), indent=2) + "\n"


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def share(value: float) -> str:
    return "0" if value == 0 else f"{value:.2%}" if value >= 1e-3 else f"{value:.1e}"


def check_table(checks: list[Check]) -> Table:
    rows = [["Stage", "backlot", "diffusers", "Limit", "Worst part", "Its limit", "Verdict"]]
    for check in checks:
        theirs = share(check.yardstick.whole) if check.yardstick else ""
        ours, *others = map(share, (check.found.whole, check.limit.whole, check.found.worst_part))
        rows.append([check.stage, ours, theirs, *others, share(check.limit.worst_part), check.verdict])
    return rows


def mode_table(modes: list[Measurement]) -> Table:
    def decibels(value: float | None) -> str:
        return "" if value is None else "same" if value == math.inf else f"{value:.1f} dB"

    rows = [["Mode", "A step, picture", "A step, sound", "Decoder", "Whole clip", "Steps", "Denoising", "Decoding"]]
    for each in modes:
        if each.why:
            rows.append([each.mode, f"{each.state}: {each.why}"])
            continue
        errors = map(share, each.step_error.values()) if each.step_error else ["", ""]
        times = (f"{seconds:.2f} s" for seconds in (each.denoising_seconds, each.decoding_seconds))
        rows.append(
            [each.mode, *errors, decibels(each.decoder_psnr), decibels(each.clip_psnr), str(each.steps), *times]
        )
    return rows


def listed(facts: dict[str, str]) -> str:
    width = max(map(len, facts), default=0)
    return "\n".join(f"{name:{width}}  {line}" for name, value in facts.items() for line in value.splitlines())


def aligned(table: Table) -> str:
    whole_rows = [row for row in table if len(row) == len(table[0])]
    first = max(len(row[0]) for row in table)
    widths = [max(map(len, column)) for column in zip(*whole_rows, strict=True)][1:]
    return "\n".join("  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table)
