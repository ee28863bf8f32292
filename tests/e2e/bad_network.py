"""A loopback proxy in front of a test's own server, which does to chosen requests what a bad network would."""

import contextlib
import json
import re
import time
from collections import namedtuple
from http.server import BaseHTTPRequestHandler

import httpx
from loopback import LoopbackServer

Seen = namedtuple("Seen", "line headers body at")
# `length` is what it claims to have.
Reply = namedtuple("Reply", "status headers body length")
OWN_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "date", "server")


class BadNetwork(LoopbackServer):
    def __init__(self, api):
        super().__init__(Handler)
        self.upstream = httpx.Client(base_url=api.url, timeout=60, trust_env=False, verify=False)
        self.seen = []
        self.plans = {}

    def plan(self, pattern, *faults):
        """The next requests whose line, like 'POST /v1/videos', fits the pattern meet these faults in turn."""
        self.plans[pattern] = list(faults)

    def requests(self, pattern):
        return [request for request in self.seen if re.fullmatch(pattern, request.line)]

    def fault_for(self, line):
        due = (faults for pattern, faults in self.plans.items() if faults and re.fullmatch(pattern, line))
        return next(due, [lambda forward: forward()]).pop(0)


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items() if name.lower() not in OWN_HEADERS}
        line = f"{self.command} {self.path.partition('?')[0]}"
        self.server.seen.append(Seen(line, headers, body, time.monotonic()))

        def forward():
            reply = self.server.upstream.request(self.command, self.path, content=body, headers=headers)
            kept = {name: value for name, value in reply.headers.items() if name not in OWN_HEADERS}
            return Reply(reply.status_code, kept, reply.content, len(reply.content))

        if reply := self.server.fault_for(line)(forward):
            with contextlib.suppress(OSError):
                self.send_response(reply.status)
                for name, value in (reply.headers | {"content-length": reply.length}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.body)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


def lose_reply(forward):
    assert forward().status == 200


def lose_request(forward):
    pass


def refuse(status, code, *, after_forwarding=False, **headers):
    def fault(forward):
        if after_forwarding:
            forward()
        body = json.dumps({"error": {"code": code, "message": f"It is {code}.", "param": None}}).encode()
        return Reply(status, {name.replace("_", "-"): value for name, value in headers.items()}, body, len(body))

    return fault


def cut_after(count):
    def fault(forward):
        reply = forward()
        return reply._replace(body=reply.body[:count])

    return fault


def flip_a_bit(forward):
    reply = forward()
    return reply._replace(body=reply.body[:-1] + bytes([reply.body[-1] ^ 1]))
