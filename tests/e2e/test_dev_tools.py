"""The include rules, and the choice of tests by path."""

import re

import pytest
from coverage_map import CHECKS, ROOT, select
from layers import faults_in


@pytest.mark.parametrize(
    ("file", "include", "allowed"),
    [
        ("scheduler/policy/round.cpp", '"scheduler/job/job.hpp"', True),
        ("scheduler/policy/round.cpp", '"scheduler/models/family.hpp"', False),
        ("api/videos/submit.cpp", '"scheduler/models/family.hpp"', True),
        ("api/videos/submit.cpp", '"scheduler/models/h3.hpp"', False),
        ("api/videos/submit.cpp", "<ATen/ATen.h>", False),
        ("api/request/order.cpp", '"api/context.hpp"', False),
        ("workers/models/h3/dit.cpp", '"scheduler/models/h3.hpp"', True),
        ("workers/models/h3/dit.cpp", '"workers/models/h3/dit.hpp"', True),
        ("workers/models/ltx2/dit.cpp", '"workers/models/h3/dit.hpp"', False),
        ("workers/rank/backends.cpp", '"workers/models/h3/h3.hpp"', True),
        ("workers/rank/rank_loop.cpp", '"workers/models/h3/h3.hpp"', False),
        ("workers/rank/rank_loop.cpp", "<caf/all.hpp>", False),
        ("workers/new/thing.cpp", "<string>", False),
    ],
)
def test_a_folder_includes_only_what_it_may(file, include, allowed):
    assert (faults_in(file, f"#include {include}\n") == []) == allowed


def test_every_row_names_what_exists():
    suites = re.findall(r"backlot_suite\((\S+) USES", (ROOT / "tests/CMakeLists.txt").read_text())
    for path in CHECKS:
        chosen = select([path])
        assert (ROOT / path).exists()
        assert chosen.suites <= set(suites)
        assert all((ROOT / file).exists() for file in chosen.test_files)


def test_a_path_chooses_its_own_tests_and_a_build_file_all():
    assert select(["api/request/form.cpp"]).suites == {"api/request"}
    assert "tests/e2e/test_webhooks.py" in select(["api"]).test_files
    assert "tests/e2e/test_webhooks.py" not in select(["api/router.cpp"]).test_files
    assert select(["tests/storage/job_store_test.cpp"]).suites == {"storage"}
    assert select(["tests/e2e/test_api.py"]).test_files == {"tests/e2e/test_api.py"}
    for paths in ([], ["api/router.cpp", "CMakeLists.txt"], ["api/CMakeLists.txt"], ["tests/support/catch.hpp"]):
        assert select(paths) is None


def test_each_redis_script_names_the_parts_of_the_library_that_it_calls():
    """Lua would find a missing function only when that very line ran."""
    library = {path.stem: path.read_text() for path in (ROOT / "storage/redis/library").glob("*.lua")}

    def used_by(text):
        named = re.search(r"^-- Uses: (.*)\.$", text, re.MULTILINE)
        return {part for name in (named[1].split(", ") if named else []) for part in {name} | used_by(library[name])}

    homes = {name: part for part, text in library.items() for name in re.findall(r"(?m)^local function (\w+)", text)}
    for path in (ROOT / "storage/redis").glob("*/*.lua"):
        text = path.read_text()
        called = {homes[name] for name in re.findall(r"(?<![.:\w])(\w+)\(", text) if name in homes}
        assert called <= used_by(text) | {"base", path.stem}, path
