"""The harness that the other tests stand on."""

import socket
import sys
from pathlib import Path

from cluster import ROOT, free_port
from command import succeed


def test_a_free_port_is_not_one_that_the_kernel_hands_out():
    lowest = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    assert free_port() < max(lowest, 16_000)


def test_a_free_port_is_offered_to_no_other_process_and_never_while_taken():
    with socket.create_server(("127.0.0.1", free_port())) as server:
        ours = {free_port() for _ in range(1000)}
        assert server.getsockname()[1] not in ours
    script = "import sys; sys.path += sys.argv[1:]; import cluster; print(*(cluster.free_port() for _ in range(1000)))"
    theirs = set(map(int, succeed(sys.executable, "-c", script, ROOT / "ops/bench").split()))
    assert theirs
    assert not ours & theirs
