"""Gives a tenant a year of packed videos, each with a prompt, metadata and a time of its own."""

from __future__ import annotations

import json
import random
import re
import time
import zlib
from collections.abc import Sequence

import redis
from clones import AT_ONCE, PREFIX, library
from cluster import ROOT, Json

YEAR_MS = 365 * 24 * 3_600_000
RARE_WORD = "axolotl"
SUMMARY = ("id", "tenant", "state", "profile", "priority", "ended_at")  # A pack's status leaves these out.
WORDS = (
    ("An old", "A young", "A tired", "A curious", "A tiny", "A golden", "A soaked", "A masked", "A silent"),
    ("fox", "dancer", "robot", "sailor", "heron", "tram", "chef", "horse", "pilot", "kite", "violinist"),
    ("crosses", "waits in", "circles", "drifts through", "looks at", "races past", "leaves"),
    ("a harbour", "a night market", "the dunes", "a glasshouse", "a frozen lake", "an empty café", "a pine forest"),
    ("at dawn.", "in heavy rain.", "under neon.", "in fog.", "at noon.", "by candlelight."),
)

STORE = """
for index, job in ipairs(args.jobs) do
  local page = job.change - (job.change - 1) % PAGE_SLOTS
  local place = page * PAGE_SLOTS + redis.call('RPUSH', key('pack', page), entry_of(job, ARGV[2 + index])) - 1
  redis.call('ZADD', key('packs'), page, page)
  redis.call('HSET', key('job', job.id), 'status', PACKED_STATUS, 'place', place)
  redis.call('ZADD', key('tenant', job.tenant), 0, job.id)
  count_packed(job)
end
"""


def pack_dictionary() -> bytes:
    source = (ROOT / "storage/redis/pack_dictionary.hpp").read_text()
    pieces = re.findall(r'^ +(?:R"\((.*)\)"|(".*"));?$', source, re.MULTILINE)
    return "".join(raw or json.loads(quoted) for raw, quoted in pieces).encode()


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def add_videos(client: redis.Redis, originals: Sequence[str], count: int, ending: str) -> None:
    """They play their originals' files, and their prompts have that `ending`. Changes 1 to `count` must be unused."""
    records = [client.hmget(f"{PREFIX}job:{job}", "status", "request") for job in originals]
    parsed: list[tuple[Json, Json]] = [(json.loads(str(status)), json.loads(str(text))) for status, text in records]
    histories = [f"[{','.join(map(str, client.lrange(f'{PREFIX}history:{job}', 0, -1)))}]" for job in originals]
    chance, now = random.Random(1), int(1000 * time.time())
    deflate = zlib.compressobj(wbits=-zlib.MAX_WBITS, zdict=pack_dictionary())

    def packed(number: int) -> tuple[Json, bytes]:
        status, request = parsed[number % len(parsed)]
        created = now - YEAR_MS + YEAR_MS * number // count
        job = f"video_{1000 * created:014x}{chance.getrandbits(72):018x}"
        status = status | {"id": job, "created_at": created, "granted_at": created, "ended_at": created + 9000}
        words = [chance.choice(choices) for choices in WORDS]
        if number in (1, count // 3, count // 2):
            words[1] = RARE_WORD
        spec = request["spec"] | {"prompt": " ".join([*words, ending]), "seed": chance.getrandbits(32)}
        metadata = {"project": f"project-{number * 50 // count}", "shot": f"shot-{number}"}
        summary = {name: status.pop(name) for name in SUMMARY}
        lines = [compact(status)[1:-1], compact(request | {"spec": spec, "metadata": metadata})]
        lines += [f'"{chance.getrandbits(128):032x}"', histories[number % len(parsed)], "null", '""', ""]
        text, packer = "\n".join(lines).encode(), deflate.copy()
        return summary | {"change": number + 1, "opened_bytes": len(text)}, packer.compress(text) + packer.flush()

    script = client.register_script(library(["base", "census", "packs"], set()) + STORE)
    for first in range(0, count, AT_ONCE):
        summaries, packs = zip(*map(packed, range(first, min(first + AT_ONCE, count))), strict=True)
        script([PREFIX], ["library", json.dumps({"jobs": summaries}), *packs])
