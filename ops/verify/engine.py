"""A group of `backlot-rank stages` processes."""

import itertools
import json
import os
import selectors
import socket
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from verify.case import CannotVerify, Case, Plan

Json = dict[str, Any]
CAUSE_SECONDS = 1  # For which a rank's own account is awaited, once another has reported losing it.


class EngineError(CannotVerify):
    """The group is gone."""


class TimedOut(EngineError):
    """An order passed the group's time limit."""


class Refused(CannotVerify):
    """The machine or the model rules out these options or this request. The group can still be used."""


class Engine:
    """Use it from the thread that made it: the ranks are killed when that thread ends."""

    def __init__(self, program: Path, size: int = 1, time_limit: float | None = None) -> None:
        self.time_limit = time_limit  # In seconds, for each order.
        self._ranks: list[subprocess.Popen[bytes]] = []
        with ExitStack() as sockets:
            peers = [[-1] * size for _ in range(size)]
            for a, b in itertools.combinations(range(size), 2):
                peers[a][b], peers[b][a] = (sockets.enter_context(end).fileno() for end in socket.socketpair())
            for rank in range(size):
                command = [str(program), "stages", json.dumps({"rank": rank, "gpu": rank, "peers": peers[rank]})]
                own = [peer for peer in peers[rank] if peer >= 0]
                self._ranks.append(
                    subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=own)
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_closed(self) -> bool:
        return self._ranks[0].returncode is not None

    def close(self) -> None:
        for rank in self._ranks:
            rank.kill()
        for rank in self._ranks:
            with suppress(BrokenPipeError), rank:  # Closes its pipes, and waits.
                pass

    def plan(self, options: Json) -> Plan:
        """It also checks a pinned adapter's bytes, which a load would only do after diffusers' whole run."""
        found = self._ask({"do": "plan", "options": options, "check_pins": True})
        machine = found.pop("machine")
        demo_size = (machine["defaults"] or {}).get("size")
        found |= {"folder": Path(found["folder"]), "adapters": [Path(file) for file in found["adapters"]]}
        return Plan(
            **found,
            gpus=[gpu["name"] for gpu in machine["gpus"]],
            group_sizes=machine["group_sizes"],
            demo_size=(demo_size["width"], demo_size["height"]) if demo_size else None,
        )

    def load(self, options: Json) -> dict[str, str]:
        """Loads and warms up as `serve` does. Returns the fingerprint and what was measured, such as the kernels."""
        self._ask({"do": "plan", "options": options, "check_pins": False})
        threads = max(1, len(os.sched_getaffinity(0)) // len(self._ranks))
        loaded = self._ask({"do": "load", "options": {"cpu_threads": threads} | options})
        return {"fingerprint": loaded["fingerprint"], **loaded["measured"]}

    def run(self, action: str, case: Case, source: str, fields: Mapping[str, object] | None = None) -> None:
        """Leaves the results in the case's folder, as those of `source`. `fields` are the request's parameters."""
        width, height = case.size
        spec = {"prompt": case.prompt, "size": {"width": width, "height": height}}
        self._ask(
            {
                "do": action,
                "spec": {**spec, "frames": case.frames, "steps": case.steps, "seed": case.seed, "parameters": fields},
                "steps": case.probes,
                "frame_stride": case.frame_stride,
                "given": str(case.given),
                "results": str(case.path(source, action)),
            }
        )

    def _ask(self, order: Json) -> Json:
        """Returns rank 0's answer."""
        answers: dict[int, Json] = {}
        faults: list[Json] = []
        with selectors.DefaultSelector() as waiting:
            for number, rank in enumerate(self._ranks):
                assert rank.stdin and rank.stdout
                with suppress(BrokenPipeError):  # The end of its output tells of that.
                    rank.stdin.write(json.dumps(order).encode() + b"\n")
                    rank.stdin.flush()
                waiting.register(rank.stdout, selectors.EVENT_READ, number)
            while waiting.get_map() and (ready := waiting.select(CAUSE_SECONDS if faults else self.time_limit)):
                for key, _ in ready:
                    waiting.unregister(key.fileobj)
                    answers[key.data] = self._answer_of(key.data)
                    error = answers[key.data].get("error")
                    if error and not is_refusal(order, error):
                        faults.append(error)

        if faults or len(answers) < len(self._ranks):
            self.close()
            causes = [fault["message"] for fault in sorted(faults, key=lambda fault: fault["code"] == "peer_lost")]
            if causes:
                raise EngineError(causes[0])
            raise TimedOut(f"the engine did not answer '{order['do']}' in {self.time_limit:.0f} s")
        if "error" in answers[0]:
            raise Refused(answers[0]["error"]["message"])
        return answers[0]

    def _answer_of(self, number: int) -> Json:
        rank = self._ranks[number]
        assert rank.stdout
        if line := rank.stdout.readline():
            return dict(json.loads(line))
        status = rank.wait()
        end = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return {"error": {"blame": "group", "code": "rank_failed", "message": f"rank {number} of the engine {end}"}}


def is_refusal(order: Json, error: Json) -> bool:
    if order["do"] == "plan":
        return bool(error["code"] != "rank_failed")
    return bool(order["do"] != "load" and error["blame"] == "request")


def with_parameters(options: Json, parameters: Mapping[str, object]) -> Json:
    return options | {"parameters": {**options.get("parameters", {}), **parameters}}
