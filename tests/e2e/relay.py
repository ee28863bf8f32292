"""A loopback proxy in front of a test's own server, which can lose the reply to an order."""

import contextlib
from http.server import BaseHTTPRequestHandler

import httpx
from loopback import LoopbackServer


def relay_to(api, path, lose):
    """The first POST to `path` reaches the server. Then `lose` is called, and no reply is sent."""
    traps = [lose]

    class Relay(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: self.headers[name] for name in ("Content-Type", "Idempotency-Key") if name in self.headers}
            reply = httpx.request(self.command, api.url + self.path, content=body, headers=headers, trust_env=False)
            if (self.command, self.path) == ("POST", path) and traps:
                traps.pop()()
                return
            with contextlib.suppress(OSError):
                self.send_response(reply.status_code)
                self.send_header("Content-Length", str(len(reply.content)))
                self.end_headers()
                self.wfile.write(reply.content)

        do_GET = do_POST = forward

        def log_message(self, *_):
            pass

    return LoopbackServer(Relay)
