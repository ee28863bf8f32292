"""ops/build-nvidia-kernels, run for real from an installation."""

import re
import sys

import pytest
from cluster import BIN, ROOT
from command import run, succeed

BUILD = BIN.parent
COMMAND = ROOT / "ops/build-nvidia-kernels"


@pytest.mark.engine
def test_an_installation_builds_a_library_for_both_architectures_that_the_engine_loads(tmp_path):
    if not (BUILD / "lib/libbacklot_cuda.so").exists():
        pytest.skip("it needs a build with nvcc")
    if run(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", tmp_path, "packaging").returncode != 0:
        pytest.skip("it needs PyPI")
    prefix, scratch = tmp_path / "a prefix", tmp_path / "scratch"
    scratch.mkdir()
    succeed("cmake", "--install", BUILD, "--prefix", prefix)
    library = prefix / "lib/backlot/libbacklot_nvidia.so"
    assert not library.exists()

    result = run(prefix / "share/backlot/ops/build-nvidia-kernels", TMPDIR=scratch, PIP_NO_CACHE_DIR=1)

    assert (result.returncode, result.stdout) == (0, f"{library}\n"), result.stderr
    assert "NVIDIA Software License Agreement" in result.stderr
    assert list(scratch.iterdir()) == []
    assert library.stat().st_mode & 0o777 == 0o644
    # The assembler notes its target in each kernel.
    assert sorted(re.findall(rb"-arch (sm_\w+)", library.read_bytes())) == [b"sm_100a", b"sm_90a"]
    exported = succeed("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert exported == ["backlot_nvidia_attend", "backlot_nvidia_fits", "backlot_nvidia_version"]
    # With a Hopper GPU, this runs its kernel too.
    cases = succeed(BUILD / "tests/workers_engine_test", "[nvidia]", BACKLOT_NVIDIA_KERNELS=library)
    assert "it needs the library" not in cases


def test_a_failed_build_keeps_the_old_library_and_leaves_nothing(tmp_path):
    library, scratch = tmp_path / "lib/kernels.so", tmp_path / "scratch"
    library.parent.mkdir()
    scratch.mkdir()
    library.write_text("old")

    result = run(COMMAND, "--output", library, TMPDIR=scratch, PIP_NO_INDEX=1, PIP_FIND_LINKS=scratch)

    assert result.returncode == 1
    assert "nvidia-cudnn-frontend" in result.stderr
    assert library.read_text() == "old"
    assert [*library.parent.iterdir(), *scratch.iterdir()] == [library]


@pytest.mark.parametrize(
    ("words", "environment", "complaint"),
    [
        (["--fast"], {}, "unknown argument --fast"),
        (["--output"], {}, "--output needs a value"),
        (["--output=."], {}, "is not a file"),
        (["--output", "file/kernels.so"], {}, "cannot write to"),
        (["--output", "kernels.so"], {"CXX": "no-such-compiler"}, "there is no compiler"),
    ],
)
def test_a_mistake_is_named_before_anything_is_installed(tmp_path, words, environment, complaint):
    (tmp_path / "file").touch()
    result = run(COMMAND, *words, cwd=tmp_path, **environment)
    assert result.returncode == 1
    assert complaint in result.stderr
    assert "installing" not in result.stderr
