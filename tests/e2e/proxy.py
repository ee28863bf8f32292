"""A loopback proxy in front of a test's own Redis, which can stall, cut, or lose one script's reply."""

import contextlib
import socket
import threading


class RedisProxy:
    def __init__(self, redis_port):
        self.redis_port = redis_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self.flowing = threading.Event()
        self.flowing.set()
        self.is_cut = False
        self.sockets = []
        self.traps = {}
        threading.Thread(target=self._accept, daemon=True).start()

    def trap(self, script, *, delivered, action=lambda: None):
        """At the script's next call, runs `action` and drops the connection: after Redis has run it, or before."""
        sprung = threading.Event()
        self.traps[f"\r\n{script}\r\n".encode()] = (delivered, action, sprung)
        return sprung

    def stall(self):
        self.flowing.clear()

    def cut(self):
        self.is_cut = True
        self._drop(*self.sockets)

    def switch_to(self, redis_port):
        self.redis_port = redis_port
        self._drop(*self.sockets)

    def mend(self):
        self.is_cut = False
        self.flowing.set()

    def close(self):
        self._drop(self.listener, *self.sockets)
        self.flowing.set()

    @staticmethod
    def _drop(*sockets):
        for end in sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                if self.is_cut:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self.redis_port))
                self.sockets += [client, server]
                awaited = []
                threading.Thread(target=self._pump, args=(client, server, self._on_call, awaited), daemon=True).start()
                threading.Thread(target=self._pump, args=(server, client, self._on_reply, awaited), daemon=True).start()

    def _pump(self, source, sink, lets_through, awaited):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.flowing.wait() and lets_through(data, awaited):
                sink.sendall(data)
        self._drop(source, sink)

    def _on_call(self, data, awaited):
        for name in list(self.traps):
            if name in data and (trap := self.traps.pop(name, None)):
                if not trap[0]:
                    return self._spring(trap)
                awaited.append(trap)
        return True

    def _on_reply(self, data, awaited):
        return not awaited or data.startswith(b"-NOSCRIPT") or self._spring(awaited.pop())

    @staticmethod
    def _spring(trap):
        _, action, sprung = trap
        action()
        sprung.set()
        return False
