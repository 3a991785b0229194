"""The Action's `update` step, with a real remote for the branch and a stand-in for `gh`."""

import pytest

from tests.reports.history import commit_all
from tests.sources.oci.test_ci import STEPS, Job
from tests.support import Executable
from tests.support.checkout import git


@pytest.mark.parametrize(("open_request", "call"), [("", "pr create"), ("7", "pr edit 7")])
def test_the_action_keeps_one_pull_request(locked, world, forge, open_request, call):
    origin, calls = forge.repo("acme/app"), locked.home / "calls"
    commit_all(locked)
    git(locked, "remote", "add", "origin", str(origin.path))
    gh = f'[[ $2 == list ]] && exec echo "{open_request}"\n(echo "$@"; cat "${{*: -1}}") >"{calls}"\n'
    locked.write({"../../home/gh": Executable(f"#!/bin/bash\n{gh}")})
    job = Job(locked)
    job.env |= {"GITHUB_REPOSITORY": "acme/app", "GITHUB_REF_NAME": "main"}
    assert job.run(STEPS["update"]).returncode == 0
    assert not calls.exists()

    newer = world.kit.repo.commit({"agents/worker.md": "Work harder.\n"})
    locked.write({"../left-by-an-earlier-step": "secret"})
    assert "not committed" in job.run(STEPS["update"]).stdout
    locked.write({"../left-by-an-earlier-step": None})
    done = job.run(STEPS["update"])
    assert done.returncode == 0, done.stderr
    assert newer.id.encode() in origin.git("show", "sendlock/update:.fullsend/sendlock.lock")
    assert calls.read_text().startswith(call)
    assert "Work harder." in calls.read_text()
