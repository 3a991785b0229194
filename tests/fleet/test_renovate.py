"""The Renovate preset: the real Renovate reads it if it is on the PATH, and its tasks repair what a bot has moved."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.support import config, harness, skill
from tests.support.checkout import git
from tests.support.project import SOURCE_ROOT
from tests.support.world import edit

PRESET = SOURCE_ROOT / "renovate/preset.json"
ERROR_LEVEL = 50

needs_renovate = pytest.mark.skipif(not shutil.which("renovate"), reason="needs Renovate")


def test_the_tasks_repair_what_a_bot_has_moved(monorepo, world):
    library = world.library.repo
    library.tag("v1.0.0")
    monorepo.write({"../app-0/sendlock.yaml": "skills:\n  - acme/library/skills/notes@v1.0.0\n"})
    monorepo.run("lock", "--recursive")
    newer = library.commit({"skills/notes/SKILL.md": skill("notes", "Better.")})
    library.tag("v1.1.0")
    edit(monorepo, "../app-1/.fullsend/harness/omega.yaml", world.library.id, newer.id)
    edit(monorepo, "../app-0/sendlock.yaml", "v1.0.0", "v1.1.0")
    for command in json.loads(PRESET.read_text())["packageRules"][0]["postUpgradeTasks"]["commands"]:
        monorepo.run(*shlex.split(command)[1:])
    assert newer.pin("skills/notes") in monorepo.read("../app-1/.fullsend/harness/omega.yaml")
    assert newer.id in monorepo.read("../app-0/sendlock.lock")
    monorepo.run("lock", "--check", "--recursive")


@needs_renovate
def test_renovate_accepts_the_preset(project):
    command = ["renovate-config-validator", "--strict", PRESET]
    subprocess.run(command, cwd=project.root, env=project.environ(), check=True)


@needs_renovate
def test_renovate_finds_the_pins_and_their_updates(project, forge):
    old, new = {}, {}
    for name, host in (("released", "github.com"), ("branch", "github.com"), ("group/head", "gitlab.com")):
        repo = forge.repo(f"acme/{name}", host)
        old[name] = repo.commit({"h.yaml": harness(role="triage"), "s/SKILL.md": skill("s")})
        repo.tag("v1.0.0")
        new[name] = repo.commit({"s/more.md": "More.\n"}, branch="next" if name == "branch" else "main")
        repo.tag("v1.1.0", new[name], annotated=True)
    project.write(
        {
            "config.yaml": config() + f"agents:\n  - source: {old['branch'].pin('h.yaml')}\n    ref: next\n",
            "harness/a.yaml": f"base: {old['released'].pin('h.yaml')}  # v1.0.0\n"
            f"skills:\n  - {old['group/head'].pin('s')}  # needs care\n",
            "../sendlock.yaml": "skills:\n  - acme/released/s@v1.0.0\n  - acme/branch/s@^1.0\n",
            "../renovate.json": PRESET.read_text(),
        }
    )
    git(project, "init")
    git(project, "add", ".")
    report = project.home / "report.json"
    # Renovate hands git only a few variables, so the forge's authority goes into git's own settings.
    (project.home / ".gitconfig").write_text(f"[http]\nsslCAInfo = {forge.env['GIT_SSL_CAINFO']}\n")
    command = ["renovate", "--platform=local", "--report-type=file", f"--report-path={report}"]
    env = project.environ({"LOG_FORMAT": "json"})
    log = subprocess.run(command, cwd=project.root, env=env, stdout=subprocess.PIPE, text=True, check=False).stdout
    # On a newer Node than it knows, Renovate does its work, but logs an error and exits with 1.
    errors = [each["msg"] for each in map(json.loads, log.splitlines()) if each["level"] >= ERROR_LEVEL]
    assert [message for message in errors if "Unsupported node environment" not in message] == []
    files = json.loads(report.read_text())["repositories"]["local"]["packageFiles"]["regex"]
    moves = {
        (file["packageFile"], pin["depName"], update.get("newValue") or "", update.get("newDigest"))
        for file in files
        for pin in file["deps"]
        for update in pin["updates"]
    }
    assert moves == {
        (".fullsend/config.yaml", "acme/branch", "next", new["branch"].id),
        (".fullsend/harness/a.yaml", "acme/released", "v1.1.0", new["released"].id),
        (".fullsend/harness/a.yaml", "acme/group/head", "", new["group/head"].id),
        ("sendlock.yaml", "acme/released", "v1.1.0", None),
    }
