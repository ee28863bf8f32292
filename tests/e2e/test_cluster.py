"""The harness that the other tests stand on."""

import os
import re
import socket
import sys
from pathlib import Path

from cluster import ROOT, files_in, free_port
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


def test_a_listing_bears_with_a_folder_that_goes_meanwhile(tmp_path, monkeypatch):
    kept = tmp_path / "kept/.hidden"
    kept.parent.mkdir()
    kept.touch()
    (tmp_path / "gone").mkdir()
    scandir = os.scandir

    def after_the_janitor(folder):
        if Path(folder).name == "gone":
            os.rmdir(folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", after_the_janitor)
    assert files_in(tmp_path, "*/*") == [kept]
    assert not (tmp_path / "gone").exists()


def test_no_test_walks_a_running_cluster_with_pathlib():
    """It would fail once in many runs, as the janitor removed a folder."""
    walk = re.compile(r"cluster\.(objects|folder)\.r?glob\(")
    assert [file.name for file in Path(__file__).parent.glob("*.py") if walk.search(file.read_text())] == []
