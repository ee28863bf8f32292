import contextlib
import os
import subprocess
from pathlib import Path

import pytest


class SmallDisk:
    """A tmpfs in a mount namespace of its own, which other processes reach through its holder's /proc entry."""

    def __init__(self, mount_point, mebibytes):
        mount_point.mkdir()
        script = f'mount -t tmpfs -o size={mebibytes}m small "$0" && echo mounted && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point]
        pipe = subprocess.PIPE
        self.holder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True)
        if (said := self.holder.stdout.readline().strip()) != "mounted":
            self.close()
            pytest.skip(f"this user may not mount a tmpfs in a namespace: {said}")
        self.path = Path(f"/proc/{self.holder.pid}/root{mount_point}")
        self.filler = self.path / "filler"

    def available(self):
        space = os.statvfs(self.path)
        return space.f_bavail * space.f_frsize

    def fill(self):
        """To the last byte, as another program would."""
        with self.filler.open("ab", buffering=0) as file:
            while room := self.available():
                with contextlib.suppress(OSError):  # A server may have taken some meanwhile.
                    os.posix_fallocate(file.fileno(), self.filler.stat().st_size, room)

    def free(self):
        self.filler.unlink()

    def close(self):
        self.holder.communicate()
