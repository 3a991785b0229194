"""The Action's shell steps, the pre-commit hooks, and the workflows in the manual."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.reports.history import commit_all
from tests.support import Executable
from tests.support.project import SOURCE_ROOT

from .samples import require

ACTION = yaml.safe_load((SOURCE_ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
HOOKS = {hook["id"]: hook for hook in yaml.safe_load((SOURCE_ROOT / ".pre-commit-hooks.yaml").read_text())}
WORKFLOWS = re.findall(r"(?s)```yaml\n(name:.*?)```", (SOURCE_ROOT / "docs/how-to/ci.md").read_text())


class Job:
    """Runs steps as GitHub's runner does, with sendlock installed already."""

    def __init__(self, project, **inputs):
        require("bash")
        self.project = project
        self.inputs = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | {"token": ""} | inputs
        project.write({"../../home/sendlock": Executable(f'#!/bin/sh\nexec "{sys.executable}" -m resolver "$@"\n')})
        self.env = project.environ({"SENDLOCK_CACHE_DIR": None, "RUNNER_TEMP": str(project.folder / "runner temp")})
        self.env["PATH"] = f"{project.home}{os.pathsep}{self.env['PATH']}"
        self.env |= {name: str(project.home / name) for name in ("GITHUB_ENV", "GITHUB_OUTPUT")}

    def run(self, step):
        env = self.env | self.written("GITHUB_ENV") | {name: self._fill(text) for name, text in step["env"].items()}
        folder = self.project.root / self._fill(step["working-directory"])
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    def written(self, name):
        path = self.project.home / name
        return dict(line.split("=", 1) for line in path.read_text().splitlines()) if path.exists() else {}

    def _fill(self, text):
        return re.sub(r"\$\{\{ inputs\.(\S+) \}\}", lambda match: self.inputs[match[1]], text)


def test_the_manual_has_workflows():
    assert WORKFLOWS


def test_what_the_action_caches_is_enough_for_the_next_job(agent, forge):
    first, second = Job(agent.clone()), Job(agent.clone())
    assert [first.run(STEPS[name]).stderr for name in ("key", "check")] == ["", ""]
    assert first.written("GITHUB_OUTPUT") == {"key": agent.run("cache", "key").stdout.strip()}
    assert second.run(STEPS["key"]).returncode == 0
    assert STEPS["save"]["with"] == STEPS["restore"]["with"]
    for path in STEPS["save"]["with"]["path"].splitlines():
        stores = (job.written("GITHUB_ENV")["SENDLOCK_CACHE_DIR"] for job in (first, second))
        shutil.copytree(*(path.replace("${{ env.SENDLOCK_CACHE_DIR }}", store) for store in stores))
    assert sorted(os.listdir(second.written("GITHUB_ENV")["SENDLOCK_CACHE_DIR"])) == ["blobs", "proofs"]
    forge.clear_traffic()
    assert second.run(STEPS["check"]).returncode == 0
    # The origin is asked only whether the commits are its own.
    assert {request.kind for request in forge.requests} == {"ls-refs"}
    assert second.project.snapshot() == agent.snapshot()


def test_inputs_reach_the_shell_as_data(agent, forge):
    odd = "-a b\"'; $(touch ran) `touch ran` *"
    clone = agent.clone()
    agent.run("bundle", clone.root / f"{odd}.tar")
    clone.dir.rename(clone.root / odd)
    forge.close()
    job = Job(clone, **{"fullsend-dir": odd, "cache-from": f"{odd}.tar\n"})
    assert [job.run(STEPS[name]).returncode for name in ("key", "check")] == [0, 0]
    assert (clone.root / odd / ".fullsend-cache").is_dir()
    assert not (clone.root / "ran").exists()
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


@pytest.mark.parametrize(
    ("earlier", "place"),
    [("", "repos/o/r/issues/7/comments"), ("https://github.com/o/r/pull/7#issuecomment-42", "issues/comments/42")],
)
def test_the_action_keeps_one_comment_with_the_summary(agent, earlier, place):
    commit_all(agent)
    job, calls = Job(agent), agent.home / "calls"
    gh = f'[[ $1 == pr ]] && exec echo "{earlier}"\nlast=${{*: -1}}\n(echo "$@"; cat "${{last#body=@}}") >"{calls}"\n'
    agent.write({"../../home/gh": Executable(f"#!/bin/bash\n{gh}")})
    job.env |= {"GITHUB_REPOSITORY": "o/r", "GITHUB_STEP_SUMMARY": str(agent.home / "summary")}
    step = STEPS["comment"] | {"env": STEPS["comment"]["env"] | {"BASE": "HEAD", "NUMBER": "7"}}
    assert job.run(step).stderr == ""
    assert calls.exists() == bool(earlier)

    agent.write({"harness/notes.yaml": agent.read("harness/notes.yaml") + "image: other/box\n"})
    assert job.run(step).stderr == ""
    assert place in calls.read_text()
    assert "`other/box`" in calls.read_text()


def test_the_action_does_not_repair_a_vendored_cache_before_it_has_verified_it(agent):
    agent.run("vendor")
    assert Job(agent).run(STEPS["check"]).returncode == 0
    next(agent.dir.glob(".fullsend-cache/resources/sha256/*/metadata.json")).unlink()
    before = agent.snapshot()
    assert "differs from the lock" in Job(agent).run(STEPS["check"]).stderr
    assert agent.snapshot() == before


def test_the_action_stops_at_a_stale_lock(agent):
    clone = agent.clone()
    clone.write({"sendlock.lock": None})
    assert Job(clone).run(STEPS["check"]).returncode == 1
    assert not (clone.dir / ".fullsend-cache").exists()


@pytest.mark.parametrize(
    ("hook", "mistake"), [("sendlock-check", {"sendlock.lock": None}), ("sendlock-lint", {"harness/notes.yaml": "{}"})]
)
def test_hooks(agent, hook, mistake):
    _, *arguments = shlex.split(HOOKS[hook]["entry"])
    agent.run(*arguments)
    agent.write(mistake)
    agent.run(*arguments, expect=1)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda text: text.splitlines()[0])
def test_workflows_in_the_manual(tmp_path, workflow):
    # Only for an action in the same repository does actionlint check the inputs and outputs.
    (tmp_path / ".git").mkdir()
    (tmp_path / ".github" / "workflows").mkdir(parents=True)
    (tmp_path / ".github" / "workflows" / "recipe.yml").write_text(workflow.replace("OWNER/sendlock@COMMIT", "./"))
    shutil.copy(SOURCE_ROOT / "action.yml", tmp_path)
    subprocess.run(["actionlint"], cwd=tmp_path, check=True)
