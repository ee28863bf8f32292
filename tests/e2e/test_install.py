"""backlot away from its checkout: from each package, and installed from a clone."""

import re
import shutil
from pathlib import Path

import pytest
from cluster import BIN, ROOT
from command import run, succeed
from media import probe

pytestmark = pytest.mark.engine

BUILD = BIN.parent


def configured(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[1]


def generate(prefix, home, **environment):
    """As a user who has nothing of ops/run's."""
    words = ["generate", "a red ball", "-o", "clip.mp4", "--size", "64x64", "--steps", "1", "--device", "cpu"]
    nothing = {"HOME": home, "XDG_CACHE_HOME": "", "TORCH_ROOT": "", "LD_LIBRARY_PATH": ""}
    return run(prefix / "bin/backlot", *words, cwd=home, **nothing | environment)


def assert_generates(prefix, home, **environment):
    result = generate(prefix, home, **environment)
    assert result.returncode == 0, result.stderr
    assert probe(home / "clip.mp4")["video"]["nb_frames"] == "124"
    (home / "clip.mp4").unlink()


def assert_has_notices(prefix):
    folder = prefix / "share/doc/backlot"
    assert "x264" in (folder / "copyright").read_text()
    assert (folder / "docs/licences.md").exists()
    for library in ("boost", "caf", "cli11", "fmt", "libtorch", "nlohmann-json", "spdlog", "tomlplusplus", "yaml-cpp"):
        assert any(b"Copyright" in notice.read_bytes() for notice in folder.glob(f"third-party/{library}/*")), library


def package(generator, pattern, folder):
    if generator == "DEB" and not shutil.which("dpkg-shlibdeps"):
        pytest.skip("install dpkg-dev")
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (made,) = folder.glob(pattern)
    return made


def test_the_debian_package_works_once_it_is_given_libtorch(tmp_path):
    deb = package("DEB", "backlot_*.deb", tmp_path / "packages")
    assert re.search(r"libavcodec.*libcaf", succeed("dpkg-deb", "--field", deb, "Depends"))
    succeed("dpkg-deb", "--extract", deb, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    assert [path for path in prefix.rglob("*") if path.is_symlink()] == []
    assert_has_notices(prefix)
    assert "backlot-libtorch" in generate(prefix, tmp_path).stderr

    succeed(prefix / "bin/backlot-libtorch", TORCH_ROOT=configured("TORCH_ROOT"))
    assert_generates(prefix, tmp_path)
    # None of them may come from the checkout, or from a CUDA toolkit that this machine happens to have.
    libraries = dict(re.findall(r"(\S+) => (\S+)", succeed("ldd", prefix / "bin/backlot-rank", LD_LIBRARY_PATH="")))
    for name, path in libraries.items():
        assert Path(path).is_relative_to(prefix) or not re.match(r"lib(torch|c10|backlot|nccl|cudart)", name), path
    assert "usage" in succeed(prefix / "share/backlot/ops/pull-model", "--help")
    # To say so, it must have found the engine and the demo model.
    assert "can be 1, 2, 4" in run(prefix / "share/backlot/ops/verify-model", "--group-size", 3, cwd=tmp_path).stderr
    assert "--group-size" in succeed(prefix / "bin/backlot-fast-h3", "--help")


def test_the_archive_works_with_a_libtorch_that_the_user_has(tmp_path):
    shutil.unpack_archive(package("TGZ", "backlot-*.tar.gz", tmp_path / "packages"), tmp_path / "a folder")
    (prefix,) = (tmp_path / "a folder").iterdir()
    assert_has_notices(prefix)
    torch = Path(configured("TORCH_ROOT"))
    assert_generates(prefix, tmp_path, TORCH_ROOT=torch)

    wheels = tmp_path / ".cache/backlot/venv/lib/python3/site-packages"
    wheels.mkdir(parents=True)
    (wheels / "torch").symlink_to(torch)
    assert_generates(prefix, tmp_path)


def test_a_clone_builds_and_installs_and_is_then_not_needed(tmp_path):
    """It is configured as this build was, so that ccache has every object."""
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout")
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    succeed("git", "clone", "--quiet", "--depth", "1", ROOT.as_uri(), clone)
    options = [f"-D{name}={configured(name)}" for name in ("TORCH_ROOT", "CMAKE_BUILD_TYPE")]
    succeed("cmake", "-B", "build", "-G", "Ninja", "-DBACKLOT_TESTS=OFF", *options, cwd=clone)
    succeed("ninja", "-C", clone / "build", "-j2", "backlot")

    succeed("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--allow-empty", "-m", "Move on", cwd=clone)
    rebuilt = succeed("ninja", "-C", clone / "build", "backlot")
    assert re.findall(r"Building .*/(\S+)", rebuilt) == ["revision.cpp.o"]
    revision = succeed("git", "rev-parse", "HEAD", cwd=clone).strip()

    succeed("cmake", "--install", clone / "build", "--prefix", prefix)
    shutil.rmtree(clone)
    assert f"({revision})" in succeed(prefix / "bin/backlot", "--version")
    assert_generates(prefix, tmp_path)
