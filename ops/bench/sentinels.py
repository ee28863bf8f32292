"""Three Redis or Valkey servers, one of them the primary, and a real Sentinel beside each."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import redis
from cluster import Child, free_port, wait_for
from network import Host
from redis.backoff import NoBackoff
from redis.retry import Retry

NAME = "backlot"


class Server(Child):
    """Started from a config file, which it rewrites when a Sentinel gives it another role."""

    def __init__(self, program: str, folder: Path, host: Host, lines: Sequence[str], *flags: str) -> None:
        folder.mkdir(parents=True)
        self.host, self.port = host, free_port()
        self.address = f"{host.address}:{self.port}"
        self.config = folder / "redis.conf"
        listen = [f"bind {host.address}", f"port {self.port}", "protected-mode no", f"dir {folder}"]
        self.config.write_text("\n".join([*listen, *lines, ""]))
        self.client = redis.Redis(
            host.address, self.port, decode_responses=True, protocol=2, socket_timeout=1, retry=Retry(NoBackoff(), 0)
        )
        super().__init__([*host.enter, program, self.config, *flags], folder / "log")

    def start(self) -> None:
        super().start()
        self.await_log(r"eady to accept connections|\+monitor")

    def replication(self) -> dict[str, Any]:
        """Empty if it does not answer."""
        with contextlib.suppress(redis.RedisError):
            return dict(self.client.info("replication"))
        return {}

    def is_primary(self) -> bool:
        return self.replication().get("role") == "master"


class WatchedRedis:
    """The servers keep nothing on disk unless `settings` say so, so whatever outlives a kill was on a replica."""

    def __init__(
        self,
        folder: Path,
        program: str = "redis-server",
        hosts: Sequence[Host] = (Host(),) * 3,
        settings: Sequence[str] = (),
        down_after_ms: int = 1000,
    ) -> None:
        lines = ['save ""', "repl-diskless-sync-delay 0", *settings]
        first = Server(program, folder / "server-0", hosts[0], lines)
        self.servers = [first]
        for number, host in enumerate(hosts[1:], 1):
            follows = f"replicaof {first.host.address} {first.port}"
            self.servers.append(Server(program, folder / f"server-{number}", host, [*lines, follows]))
        wait_for(self.whole_primary, "the replicas")  # Or the Sentinels would find them only 10 s later.
        watch = [
            f"sentinel monitor {NAME} {first.host.address} {first.port} 2",
            f"sentinel down-after-milliseconds {NAME} {down_after_ms}",
            f"sentinel failover-timeout {NAME} {3 * down_after_ms}",
        ]
        self.sentinels = [
            Server(program, folder / f"sentinel-{number}", host, watch, "--sentinel")
            for number, host in enumerate(hosts)
        ]
        self.url = f"redis+sentinel://{','.join(sentinel.address for sentinel in self.sentinels)}/{NAME}"
        self.await_health()

    def whole_primary(self) -> Server | None:
        """The primary, if all the other servers follow it."""
        states = [server.replication() for server in self.servers]
        for server in self.servers:
            following = [s for s in states if s.get("master_port") == server.port and s["master_link_status"] == "up"]
            if len(following) == len(self.servers) - 1:
                return server
        return None

    def agree_on(self, primary: Server) -> bool:
        for sentinel in self.sentinels:
            view: Any = sentinel.client.sentinel_master(NAME)
            replicas = sentinel.client.sentinel_slaves(NAME)
            sound = [r for r in replicas if r["flags"] == "slave" and r["master-link-status"] == "ok"]
            found = (view["port"], view["flags"], view["num-other-sentinels"], len(sound))
            if found != (primary.port, "master", len(self.sentinels) - 1, len(self.servers) - 1):
                return False
        return True

    def await_health(self) -> Server:
        """The primary, once everything is ready for another failover."""

        def healthy() -> Server | None:
            with contextlib.suppress(redis.RedisError):
                return primary if (primary := self.whole_primary()) and self.agree_on(primary) else None
            return None

        return wait_for(healthy, "Redis and its Sentinels to settle", 120)

    def others(self, server: Server) -> list[Server]:
        return [other for other in self.servers if other is not server]

    def await_successor(self, old: Server) -> Server:
        return wait_for(lambda: next((s for s in self.others(old) if s.is_primary()), None), "a promotion", 120)

    @staticmethod
    def start_as_replica(server: Server, primary: Server) -> None:
        with server.config.open("a") as config:
            config.write(f"replicaof {primary.host.address} {primary.port}\n")
        server.start()

    def close(self) -> None:
        for child in [*self.sentinels, *self.servers]:
            child.kill()
