"""The manual, against the program."""

import re
import sys

import pytest
from cluster import BIN, ROOT
from command import backlot, succeed

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_configuration_reference_matches_the_help():
    succeed(sys.executable, ROOT / "ops/dev/reference.py", "--check", BACKLOT_BUILD=BIN.parent)


def test_every_command_has_examples_with_flags_that_exist():
    for command in re.findall(r"^  (\w[\w-]*)  ", backlot("--help").stdout.partition("Subcommands:")[2], re.MULTILINE):
        result = backlot(command, "--help")
        flags, examples = re.split(r"Examples?:", result.stdout)
        assert f"backlot {command}" in examples
        assert set(re.findall(r"--[\w-]+", examples)) <= set(re.findall(r"--[\w-]+", flags))


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"](docs/{page.name})" not in readme] == []


def test_every_page_that_the_source_mentions_exists():
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout")
    mentions = succeed("git", "grep", "-I", "--only-matching", "-E", r"docs/[A-Za-z0-9_-]+\.md", cwd=ROOT).splitlines()
    assert [mention for mention in mentions if not (ROOT / mention.rpartition(":")[2]).exists()] == []
