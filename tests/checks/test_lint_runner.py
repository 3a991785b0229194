"""`lint` judges by the release of fullsend that the workflow runs."""

import pytest

from tests.support import allow_list, as_reported, codes, config, harness
from tests.support.cel import needs_cel
from tests.support.workflows import WORKFLOW, action, publish_release, reusable

OLD, NEW = reusable("v0.36.0"), reusable("v0.54.0")
OVERLAYS = {"overlays": [{"when": "true", "env": {"runner": {"A": "1"}}}]}
ISSUE_URL = {"env": {"runner": {"A": "${GITHUB_ISSUE_URL}"}}}


def findings(project, workflow, **fields):
    own = harness(**{"agent": "a.md", "role": "r", "policy": "p.yaml", "allowed_remote_resources": None} | fields)
    project.write({"config.yaml": config({"mine": "mine.yaml"}), "mine.yaml": own, **workflow})
    project.write({"a.md": "Work.\n", "p.yaml": "version: 1\n"})
    result = project.run("lint", "--json", "--ignore", "no-cel", expect=as_reported)
    return [f"{severity} {code}" for severity in ("error", "warning") for code in codes(result, severity)]


@pytest.mark.parametrize(
    ("fields", "on_old", "on_new"),
    [
        ({"forge": {"github": None}}, [], ["warning deprecated"]),
        (ISSUE_URL, [], ["warning deprecated"]),
        pytest.param(OVERLAYS, ["warning older-runner"], [], marks=needs_cel),
        ({"policy": None}, ["warning no-policy"], ["error no-policy"]),
    ],
)
def test_findings_follow_the_release(project, fields, on_old, on_new):
    assert findings(project, OLD, **fields) == on_old
    assert findings(project, NEW, **fields) == on_new


def test_env_runner_is_advised_only_where_it_exists(project):
    assert findings(project, reusable("v0.24.0"), runner_env={"A": "1"}) == []
    assert findings(project, reusable("v0.25.0"), runner_env={"A": "1"}) == ["warning deprecated"]


@pytest.mark.parametrize(("workflow", "found"), [({}, []), (OLD, []), (NEW, ["warning unused-allow-list"])])
def test_a_list_that_the_release_may_need_is_not_called_unused(project, forge, workflow, found):
    policy = forge.repo("acme/kit").commit({"p.yaml": "version: 1\n"}).pin("p.yaml")
    assert findings(project, workflow, policy=policy, allowed_remote_resources=allow_list()) == found


def test_an_older_release_needs_the_harness_s_own_list(project, forge):
    policy = forge.repo("acme/kit").commit({"p.yaml": "version: 1\n"}).pin("p.yaml")
    assert findings(project, OLD, policy=policy) == ["warning older-runner"]
    assert findings(project, NEW, policy=policy) == []


def test_a_floating_version_is_looked_up_only_if_a_finding_turns_on_it(project, forge):
    publish_release(forge, "v0.36.0")
    assert findings(project, reusable("v0")) == []
    assert not [request for request in forge.requests if "fullsend-ai" in request.path]
    assert findings(project, reusable("v0"), **ISSUE_URL) == []
    publish_release(forge, "v0.54.0")
    assert findings(project, reusable("v0"), **ISSUE_URL) == ["warning deprecated"]


@pytest.mark.parametrize(
    ("workflow", "found"),
    [
        (reusable(f"{'a' * 40} # v0.32.0"), "warning workflow-file"),
        (reusable("v0.32.0", fullsend_version="v0.36.0"), "warning workflow-file"),
        (reusable("v0.33.0"), "error not-found"),
        (action("version: v0.32.0"), "error not-found"),
        ({"customized/.gitkeep": ""}, "error not-found"),
    ],
)
def test_only_an_older_reusable_workflow_supplies_default_files(project, workflow, found):
    assert findings(project, workflow, policy="policies/base.yaml") == [found]


def test_only_a_workflow_that_calls_fullsend_must_be_readable(project):
    assert findings(project, {"../.github/workflows/other.yml": "a: [\n"}) == []
    assert findings(project, {WORKFLOW: OLD[WORKFLOW] + "a: [\n"}) == ["error invalid-yaml"]
    assert findings(project, {WORKFLOW: OLD[WORKFLOW].replace("uses: ", "uses:\xa0")})[0].startswith("error")
