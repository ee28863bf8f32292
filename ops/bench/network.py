"""Hosts on one machine, as network namespaces on a bridge, with links that can be cut.

It changes the network that the calling process is in, so that process must be in a namespace of its own.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from cluster import wait_for

UNSHARE = ["unshare", "--map-root-user", "--net"]
INSIDE = "IN_OWN_NETWORK"


def can_isolate() -> bool:
    probe = [*UNSHARE, "ip", "link", "add", "name", "probe", "type", "bridge"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def move_to_own_network() -> None:
    """Starts this program again in a new namespace, which goes when it ends."""
    if not os.environ.get(INSIDE):
        os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv], os.environ | {INSIDE: "1"})


@dataclass
class Host:
    address: str = "127.0.0.1"
    enter: list[str] = field(default_factory=list)  # What goes before a command that is to run there.

    def ip(self, *words: str) -> None:
        subprocess.run([*self.enter, "ip", *words], check=True)


class Network:
    def __init__(self, hosts: int) -> None:
        if not os.environ.get(INSIDE):
            raise RuntimeError("call move_to_own_network() first")
        self.here = Host("10.0.0.254")
        self.here.ip("link", "set", "lo", "up")
        self.here.ip("link", "add", "name", "switch", "up", "type", "bridge")
        self.here.ip("address", "add", f"{self.here.address}/24", "dev", "switch")
        self.holders: list[subprocess.Popen[bytes]] = []
        self.hosts = [self.add_host(number) for number in range(1, hosts + 1)]

    def add_host(self, number: int) -> Host:
        holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)  # It ends with this process.
        self.holders.append(holder)
        namespace = Path(f"/proc/{holder.pid}/ns/net")
        wait_for(lambda: namespace.readlink() != Path("/proc/self/ns/net").readlink(), "a namespace")
        host = Host(f"10.0.0.{number}", ["nsenter", f"--net={namespace}"])
        far_end = ["peer", "name", "wire", "netns", str(holder.pid)]
        self.here.ip("link", "add", "name", f"port{number}", "up", "master", "switch", "type", "veth", *far_end)
        host.ip("address", "add", f"{host.address}/24", "dev", "wire")
        host.ip("link", "set", "wire", "up")
        host.ip("link", "set", "lo", "up")
        return host

    @staticmethod
    def cut(host: Host, others: Iterable[Host]) -> None:
        """Nothing that it sends reaches them, and they are not told."""
        for other in others:
            host.ip("route", "add", "blackhole", other.address)

    @staticmethod
    def mend(host: Host) -> None:
        host.ip("route", "flush", "type", "blackhole")
