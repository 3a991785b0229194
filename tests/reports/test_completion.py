import re
import shutil
import subprocess

import pytest

from resolver.cli.commands import COMMANDS, tree

terminal = pytest.importorskip("tests.reports.terminal", reason="there are no pseudo-terminals here")

TYPED = {
    "ver\t": "verify",
    "help outd\t": "help outdated",
    "--vers\t": "--version",
    "lock --che\t": "lock --check",
    "lock --forge gitl\t": "lock --forge gitlab",
    "lock --forge=gitl\t": "lock --forge=gitlab",
    "lock --forge=jira --che\t": "lock --forge=jira --check",
    "diff --format m\t": "diff --format markdown",
    "graph --format m\t": "graph --format mermaid",
    "cache pr\t--max-a\t1d": "cache prune --max-age 1d",
    "cache --cache-dir clean pr\t": "cache --cache-dir clean prune",
    "cache -q pr\t": "cache -q prune",
    "completion z\t": "completion zsh",
    "hash my\t": "hash my notes.md",
    "agent new x -f my\t": "agent new x -f my notes.md",
    "tree my\t": "tree my",
    "tree --cache-dir sto\t": "tree --cache-dir store room",
}


@pytest.fixture(params=["bash", "zsh", "fish"])
def shell(request):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


def script_for(project, shell):
    (path := project.home / "script").write_text(project.run("completion", shell).stdout)
    return path


def test_pressing_tab(project, shell):
    project.write({"../my notes.md": "", "../store room/a": "", "../story.md": ""})

    results = terminal.entered(shell, script_for(project, shell), TYPED, project)
    assert {line: result.rstrip("/") for line, result in zip(TYPED, results, strict=True)} == TYPED


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_also_loads_the_script_from_fpath(project):
    script_for(project, "zsh").rename(project.home / "_sendlock")
    (project.home / "rc").write_text("fpath=(~ $fpath); compinit -u -D\n")

    assert terminal.entered("zsh", project.home / "rc", ["ver\t"], project) == ["verify"]


def test_a_new_option_is_completed_whatever_its_help_says(project, shell, monkeypatch):
    def configure(parser):
        parser.add_argument("--shiny", choices=["gold"], help='it\'s 100%% "$(touch x)" `touch x` [a]: {b} \\')

    monkeypatch.setattr(tree, "configure", configure)

    assert terminal.entered(shell, script_for(project, shell), ["tree --shi\tg\t"], project) == ["tree --shiny gold"]
    assert not (project.root / "x").exists()


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_bash_offers_exactly_the_options_that_each_help_lists(project):
    listed = {}
    paths = [name for group in COMMANDS.values() for name in group]
    for path in paths:
        text = project.run(*path.split(), "--help").stdout
        paths += [f"{path} {name}" for name in re.findall(r"(?m)^    ([a-z]+)\b", text)]
        rows = re.findall(r"(?m)^  (-\S+(?: \S+)*)", text)
        listed[path] = {flag for row in rows for flag in re.findall(r"(?:^|, )(-[\w-]+)", row)}
    ask = 'COMP_WORDS=(sendlock $path -); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sendlock "" -; echo "${COMPREPLY[*]}"'
    command = ["bash", "-c", f'source "$0"; for path; do {ask}; done', script_for(project, "bash"), *paths]

    offered = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert dict(zip(paths, map(set, map(str.split, offered)), strict=True)) == listed
    assert "--max-age" in listed["cache prune"]
