"""The ways in which one tenant can flood a server, for flood_bench.py and the tests."""

from __future__ import annotations

import base64
import contextlib
import json
import random
import socket
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from cluster import Json

CLIP = {"prompt": "a red ball silent=1", "size": "64x64", "num_inference_steps": 2}
LONG_PROMPT = "a ball rolls " * 4600  # 60 KB
ESCAPED_PROMPT = "a" + "\x01" * 60_000  # 360 KB in JSON


def noise_png(side: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + random.Random(row).randbytes(3 * side) for row in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    def as_sent(self, key: str) -> bytes:
        headers = {"Host": "localhost", "Authorization": f"Bearer {key}", "Content-Length": len(self.body)}
        lines = [f"{self.method} {self.path} HTTP/1.1", *(f"{a}: {b}" for a, b in (headers | self.headers).items())]
        return "\r\n".join([*lines, "", ""]).encode() + self.body


def get(path: str, **headers: str) -> Request:
    return Request("GET", path, headers=headers)


def post(path: str, body: Json, **headers: str) -> Request:
    return Request("POST", path, json.dumps(body).encode(), {"Content-Type": "application/json"} | headers)


def submit(**fields: object) -> Request:
    return post("/v1/videos", CLIP | fields)


@dataclass
class Tenant:
    key: str
    image_url: str  # The flooder's never answers.
    video: str = ""  # Finished, and made from a first frame.
    waiting: str = ""  # A job that will not start.


@dataclass(frozen=True)
class Flood:
    request: Callable[[Tenant], Request]
    connections: int = 64
    stored_prompt: str = ""  # The flooder first leaves a page of cancelled jobs with this prompt.
    sessions: bool = False


def shots(count: int) -> list[Json]:
    return [{"prompt": f"shot {number}"} for number in range(count)]


SHAPE = {"size": "64x64", "num_inference_steps": 2}

FLOODS = {
    "submits": Flood(lambda _: submit()),
    "long-submits": Flood(lambda _: submit(prompt=LONG_PROMPT)),
    "pictures": Flood(lambda _: submit(first_frame=data_url(noise_png(256)))),
    "hanging-links": Flood(lambda tenant: submit(first_frame=tenant.image_url)),
    "blocking": Flood(lambda _: post("/v1/videos", CLIP, Prefer="wait"), connections=1000),
    "polls": Flood(lambda tenant: get(f"/v1/videos/{tenant.waiting}")),
    "lists": Flood(lambda _: get("/v1/videos?limit=100"), stored_prompt=LONG_PROMPT),
    "escaped-lists": Flood(lambda _: get("/v1/videos?limit=100"), stored_prompt=ESCAPED_PROMPT),
    "streams": Flood(lambda tenant: get(f"/v1/videos/{tenant.waiting}/events"), connections=2000),
    "downloads": Flood(lambda tenant: get(f"/v1/videos/{tenant.video}/content")),
    "sprite-sheets": Flood(lambda tenant: get(f"/v1/videos/{tenant.video}/content?variant=spritesheet")),
    "inputs": Flood(lambda tenant: get(f"/v1/videos/{tenant.video}/inputs/0")),
    "uploads": Flood(lambda _: Request("POST", "/v1/assets", noise_png(600), {"Content-Type": "image/png"})),
    "sequences": Flood(lambda _: post("/v1/sequences", SHAPE | {"shots": shots(16)})),
    "batches": Flood(lambda _: post("/v1/batches", {"requests": [CLIP] * 100})),
    "sessions": Flood(lambda _: get("/v1/models"), connections=120, sessions=True),
    "wrong-keys": Flood(lambda _: get("/v1/videos", Authorization="Bearer blk_000000000000_wrong")),
    "metrics": Flood(lambda _: get("/metrics", Authorization="")),
}


def connect(url: str, sent: bytes) -> socket.socket:
    address = urlsplit(url)
    connection = socket.create_connection((str(address.hostname), address.port or 80), timeout=60)
    connection.sendall(sent)
    return connection


def open_session(url: str, key: str) -> tuple[socket.socket, bool]:
    """A live session that asks for one segment and reads no further, and whether it was let in."""
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = base64.b64encode(bytes(16)).decode()
    connection = connect(url, get("/ws", **upgrade).as_sent(key))
    heard = connection.recv(4096)
    first = json.dumps({"type": "session_init_v2", "curated_prompts": ["a ball"]} | SHAPE).encode()
    with contextlib.suppress(OSError):
        connection.sendall(bytes([0x81, 0x80 | len(first), 0, 0, 0, 0]) + first)  # A text frame with a mask of zeros.
        while b"queue_status" not in heard and b"error" not in heard and (more := connection.recv(4096)):
            heard += more
    return connection, b"queue_status" in heard
