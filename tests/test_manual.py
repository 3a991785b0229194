"""The manual's examples run, and its links lead somewhere.

A `console` block that follows `<!-- run -->` is run in a checkout of the example, with no network.
`...` matches anything.
"""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import Executable, command_pages
from tests.support.checkout import git
from tests.support.project import SOURCE_ROOT

PAGES = [*SOURCE_ROOT.glob("*.md"), *sorted(SOURCE_ROOT.glob("docs/**/*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def name_of(page):
    return page.relative_to(SOURCE_ROOT).as_posix()


def sessions(page):
    """Each command with the output that the page shows for it."""
    blocks = re.findall(r"<!-- run -->\n+```console\n(.*?)```", text_of(page), re.DOTALL)
    return [found for block in blocks for found in re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block)]


@pytest.fixture
def example(project, forge):
    project.write(
        {".": None, "../../bin/sendlock": Executable(f'#!/bin/sh\nexec "{sys.executable}" -m sendlock "$@"\n')}
    )
    shutil.copytree(SOURCE_ROOT / "examples/release-notes", project.root, dirs_exist_ok=True)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "--message=Start")
    forge.close()
    return project


def run(project, *command):
    env = project.environ()
    env["PATH"] = f"{project.folder / 'bin'}:{env['PATH']}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.run(command, cwd=project.root, env=env | {"PYTHONUNBUFFERED": "1"}, **pipes)


def test_the_manual_has_examples():
    assert {"graph.md", "inspecting.md"} <= {page.name for page in PAGES if sessions(page)}


@pytest.mark.parametrize("page", list(filter(sessions, PAGES)), ids=name_of)
def test_commands_print_what_the_page_shows(example, page):
    for command, shown in sessions(page):
        printed = run(example, "bash", "-c", command).stdout
        pattern = ".*".join(map(re.escape, re.split(r"\s*\.\.\.\s*", shown.strip())))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"$ {command}\n{printed}"


def test_the_api_examples_print_what_the_page_shows(example):
    program = "".join(re.findall(r"```python\n(.*?)```", text_of(SOURCE_ROOT / "docs/reference/api.md"), re.DOTALL))
    shown = re.findall(r"(?m)^# => (.*)$", program)
    assert shown
    assert run(example, sys.executable, "-c", program).stdout.splitlines() == shown


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_heading(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", text_of(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_is_listed_in_the_contents():
    contents = SOURCE_ROOT / "docs/README.md"
    listed = {(contents.parent / path).resolve() for path in re.findall(r"\]\(([^)#]+)", text_of(contents))}
    written = [page for page in PAGES if page.name != "README.md" and page.parent != command_pages.FOLDER]
    assert [name_of(page) for page in written if page.resolve() not in listed] == [], "list them in docs/README.md"


def test_every_api_name_is_listed():
    import sendlock

    api = text_of(SOURCE_ROOT / "docs/reference/api.md")
    assert [name for name in sendlock.__all__ if not re.search(rf"`{name}\b", api) or not getattr(sendlock, name)] == []


def test_the_generated_command_pages_match_the_help():
    written = {page.name: text_of(page) for page in command_pages.FOLDER.glob("*.md")}
    assert written == command_pages.rendered_pages(), f"the pages are stale: run `{command_pages.REGENERATE}`"
