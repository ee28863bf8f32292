"""Fills a Redis quickly with copies of the jobs that the service put there. The copies have no objects in the store."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

import redis
from cluster import ROOT

PREFIX = "{backlot}:"
AT_ONCE = 1024  # Whole pages of packed jobs.

# Half of the copies stay with their originals' tenant, and a hundred others share the rest. Ids rise with `args.born`.
SHARED = """
local function copy_id(number)
  return string.format('video_%014x', args.born + number) .. redis.sha1hex(args.born .. ' ' .. number):sub(1, 18)
end
local function tenant_of(number, original) return number % 2 == 0 and original.tenant or 'tenant-' .. number % 200 end
local function checksum(id) return (redis.sha1hex(id) .. redis.sha1hex('more ' .. id)):sub(1, 64) end
local function original_of(number) return args.originals[number % #args.originals + 1] end
"""

FINISHED = """
for number = args.first, args.last do
  local original, id = original_of(number), copy_id(number)
  local job = peek_job(original)
  job.id, job.tenant, job.ended_at = id, tenant_of(number, job), job.ended_at - args.age_ms
  job.video.key, job.video.sha256 = job.video.key:gsub(original, id), checksum(id)
  redis.call('COPY', key('job', original), key('job', id))
  redis.call('COPY', key('history', original), key('history', id))
  redis.call('ZADD', key('tenant', job.tenant), 0, id)
  redis.call('SADD', key('video', job.tenant, job.video.sha256), id)
  index_ended(job)
  save_job(job)
end
"""

# They go before the originals, with the numbers of changes that those left free.
PACKED = """
for number = args.first, args.last do
  local job, page = packed_job(original_of(number)), number - number % PAGE_SLOTS + 1
  job.id, job.tenant, job.change = copy_id(number), tenant_of(number, job), number + 1
  job.video_digest = video_digest(job.tenant, checksum(job.id))
  local place = page * PAGE_SLOTS + redis.call('RPUSH', key('pack', page), entry_of(job, job.pack)) - 1
  local index, score = video_index(job.video_digest)
  redis.call('ZADD', key('packs'), page, page)
  redis.call('HSET', key('job', job.id), 'status', PACKED_STATUS, 'place', place)
  redis.call('ZADD', key('tenant', job.tenant), 0, job.id)
  redis.call('ZADD', index, score, place)
  count_packed(job)
end
"""

WAITING = """
for number = args.first, args.last do
  local job, id = peek_job(original_of(number)), copy_id(number)
  local request = redis.call('HGET', key('job', job.id), 'request')
  job.id, job.tenant = id, tenant_of(number, job)
  save_job(accept_job({status = job, request = request, download_token = checksum(id):sub(1, 32)}))
end
"""


def library(names: Sequence[str], taken: set[str]) -> str:
    """These parts of the scripts' library, each after those that it uses."""
    text = ""
    for name in names:
        if name not in taken:
            taken.add(name)
            part = (ROOT / f"storage/redis/library/{name}.lua").read_text()
            uses = re.match(r"-- Uses: (.*)\.", part)
            text += library(uses[1].split(", ") if uses else [], taken) + part
    return text


def clone(client: redis.Redis, kind: str, originals: Sequence[str], count: int, born: int, age_ms: int = 0) -> None:
    """`kind` is FINISHED, PACKED or WAITING, as the originals are. `born` is the first id's time, in microseconds."""
    script = client.register_script(library(["base", "accepting", "endings"], set()) + SHARED + kind)
    args = {"channel": "nobody", "originals": list(originals), "born": born, "age_ms": age_ms}
    for first in range(0, count, AT_ONCE):
        script([PREFIX], ["clone", json.dumps(args | {"first": first, "last": min(first + AT_ONCE, count) - 1})])
