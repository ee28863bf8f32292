"""Runs clang-tidy, for ops/dev/lint, on the translation units that are or include the given files.

A unit that passes is remembered by its text, the project headers that it includes, its flags, the configuration and
the tool's version. No path of the checkout goes into that, so a fresh clone finds the results of an earlier one.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
UNITS = BUILD / "units"  # One for each folder: see cmake/targets.cmake.
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    source: Path
    flags: list[str]

    def files(self) -> set[Path]:
        """The source and every header of the project that it can reach, whatever the preprocessor would decide."""
        folders = [Path(flag[2:]) for flag in self.flags if flag.startswith("-I")]
        found, waiting = {self.source}, [self.source]
        while waiting:
            file = waiting.pop()
            for name in INCLUDE.findall(file.read_bytes()):
                for folder in [file.parent, *folders]:
                    header = (folder / name.decode()).resolve()
                    if header not in found and header.is_relative_to(ROOT) and header.is_file():
                        found.add(header)
                        waiting.append(header)
        return found

    def key(self, tool_version: bytes) -> str:
        configs = [folder / ".clang-tidy" for folder in self.source.parents if folder.is_relative_to(ROOT)]
        digest = hashlib.sha256(tool_version + shlex.join(self.flags).replace(str(ROOT), "").encode())
        for file in sorted(self.files().union(filter(Path.is_file, configs))):
            digest.update(bytes(file.relative_to(ROOT)) + hashlib.sha256(file.read_bytes()).digest())
        return digest.hexdigest()


def parsing_flags(command: str) -> list[str]:
    """The flags that decide what the code means. GCC's warnings and precompiled headers would only confuse clang."""
    flags = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-isystem":
            flags += [word, next(words)]
        elif word.startswith(("-I", "-D", "-U", "-std=", "-m", "-isystem", "-pthread", "-fopenmp")):
            flags.append(word)
    return flags


def read_units() -> list[Unit]:
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.suffix == ".cpp" and (source.is_relative_to(UNITS) or not source.is_relative_to(BUILD)):
            units[source] = Unit(source, parsing_flags(entry["command"]))
    return [unit for unit in units.values() if unit.source.exists()]


def passes(unit: Unit, tool: str, stamp: Path) -> bool:
    result = subprocess.run(
        [tool, "--quiet", unit.source, "--", *unit.flags], capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="+")
    args = parser.parse_args()

    wanted = {file.resolve() for file in args.files}
    units = read_units()
    if unbuilt := sorted({file for file in wanted if file.suffix == ".cpp"}.difference(*map(Unit.files, units))):
        names = " ".join(os.path.relpath(file, ROOT) for file in unbuilt)
        print(f"SKIPPED: clang-tidy on what build/ is not configured to compile: {names}", file=sys.stderr)

    # The rest of --version names this machine's processor.
    version = b"".join(re.findall(rb".*version.*", subprocess.check_output([args.tool, "--version"])))
    args.cache.mkdir(parents=True, exist_ok=True)
    stamps = [(unit, args.cache / unit.key(version)) for unit in units if unit.files() & wanted]
    stale = [(unit, stamp) for unit, stamp in stamps if not stamp.exists()]
    print(f"backlot: {args.tool} on {len(stale)} units; {len(stamps) - len(stale)} have passed before", file=sys.stderr)
    stale.sort(key=lambda entry: -len(entry[0].files()))  # Or one core would be left with a long one at the end.
    with ThreadPoolExecutor(args.jobs) as pool:
        results = [pool.submit(passes, unit, args.tool, stamp) for unit, stamp in stale]
    return 0 if all(result.result() for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
