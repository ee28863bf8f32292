"""Writes the tables of docs/configuration.md from `backlot --help`. With --check it only says whether they are true."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/configuration.md"
PROGRAM = ROOT / os.environ.get("BACKLOT_BUILD", "build") / "bin/backlot"
MARK = "<!-- ops/dev/reference.py writes the rest from --help. -->\n"

# A flag, then its default or VALUE unless it is a switch, and in the 31st column or on the next line its meaning.
FLAG = re.compile(r"^  (?:-\w,)?(--[\w-]+)(?: (\S+))?\s+(?<=[^\n]{30})(\S.*)$", re.MULTILINE)


def usage(*command: str) -> str:
    return subprocess.run([PROGRAM, *command, "--help"], capture_output=True, text=True, check=True).stdout


def row(flag: str, value: str, meaning: str) -> str:
    default = {"": "off", "VALUE": ""}.get(value, f"`{value}`")
    if not default and (stated := re.fullmatch(r"(.*) \((.*)\)", meaning)):
        meaning, default = stated.groups()
    cells = [f"`{flag}`", default, re.sub(r"([*_\[<|])", r"\\\1", meaning)]
    return f"| {' | '.join(cells)} |\n"


def tables() -> str:
    """A flag is listed once, under all the commands for which it means the same."""
    commands = re.findall(r"^  ([\w-]+)  ", usage().partition("Subcommands:")[2], re.MULTILINE)
    takers = defaultdict(list)
    for command in sorted(set(commands) - {"bench"}, key=lambda name: (name not in ("serve", "worker"), name)):
        text = usage(command).partition("Examples:")[0]
        flags = FLAG.findall(text)
        if len(flags) != len(re.findall(r"^  -", text, re.MULTILINE)):
            sys.exit(f"a flag in `backlot {command} --help` has no description")
        for flag, value, meaning in flags:
            if flag not in ("--help", "--config"):
                takers[row(flag, value, meaning)].append(f"`{command}`")
    rows: dict[str, str] = defaultdict(str)
    for line, names in takers.items():
        rows[", ".join(names)] += line
    head = "| Flag | Default | Meaning |\n|---|---|---|\n"
    return "".join(f"\n### {names}\n\n{head}{lines}" for names, lines in rows.items())


if __name__ == "__main__":
    page = PAGE.read_text()
    true = page[: page.index(MARK)] + MARK + tables()
    if "--check" not in sys.argv:
        PAGE.write_text(true)
    elif page != true:
        sys.exit("docs/configuration.md does not match --help; run: python3 ops/dev/reference.py")
