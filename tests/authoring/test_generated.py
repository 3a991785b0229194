"""What `agent new` writes does its job: triggers fire on the right events, and the scripts run."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import Executable
from tests.support.cel import needs_cel

from .helpers import loaded

FINDINGS = {"status": "findings", "summary": "2 broken links", "comment": "- `$(id)` is gone"}
BAD_RESULTS = [
    FINDINGS | {"status": "fine"},
    FINDINGS | {"summary": "two\nlines"},
    FINDINGS | {"summary": "x" * 201},
    FINDINGS | {"comment": "x" * 16385},
    FINDINGS | {"extra": 1},
    {"status": "error", "summary": "No comment"},
    ["ok"],
]
needs_shell = pytest.mark.skipif(not (shutil.which("bash") and shutil.which("jq")), reason="needs bash and jq")


def event(entity, kind, fork=None, **transition):
    state = {} if fork is None else {"change_proposal": {"is_fork": fork}}
    return {"entity": {"kind": entity}, "transition": {"kind": kind, **transition}, "state": state}


EVENTS = {
    "command on issue": event("work_item", "comment_added", comment={"command": "/fs-x"}),
    "command on pr": event("work_item", "comment_added", False, comment={"command": "/fs-x"}),
    "command on fork": event("work_item", "comment_added", True, comment={"command": "/fs-x"}),
    "other command": event("work_item", "comment_added", comment={"command": "/go"}),
    "remark": event("work_item", "comment_added", comment={}),
    "label": event("work_item", "label_changed", label={"name": "x", "action": "added"}),
    "other label": event("work_item", "label_changed", label={"name": "área: docs", "action": "added"}),
    "unlabel": event("work_item", "label_changed", label={"name": "x", "action": "removed"}),
    "issue": event("work_item", "opened"),
    "pr": event("change_proposal", "opened", False),
    "push": event("change_proposal", "synchronized", False),
    "ready": event("change_proposal", "marked_ready", False),
    "fork": event("change_proposal", "opened", True),
}


@pytest.mark.parametrize(
    ("flags", "fires"),
    [
        ([], {"command on issue", "command on pr"}),
        (["--on=command:go"], {"other command"}),
        (["--on=command:/go"], {"other command"}),
        (["--on=label"], {"label"}),
        (["--on=label:área: docs"], {"other label"}),
        (["--on=issue-opened"], {"issue"}),
        (["--on=pr-opened"], {"pr", "push", "ready"}),
        (["--trigger", ' event.transition.kind\n\t== "opened" '], {"issue", "pr", "fork"}),
    ],
)
@needs_cel
def test_triggers(project, flags, fires):
    from cel_expr_python import cel

    project.run("agent", "new", "x", *flags)
    trigger = cel.NewEnv(variables={"event": cel.Type.DYN}).compile(loaded(project, "harness/x.yaml")["trigger"])
    assert {name for name, each in EVENTS.items() if trigger.eval(data={"event": each}).value() is True} == fires


@pytest.fixture
def run_script(project):
    """Runs a generated script in a folder of results, with a `fullsend` that prints what it is given."""
    project.run("agent", "new", "lint-docs", "--validation-loop")
    project.write({"../bin/fullsend": Executable('#!/bin/sh\nprintf "%s|" "$@"; cat\n')})
    path = os.pathsep.join([str(project.root / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]])

    def run(script, results, **env):
        project.write({f"../{folder}/agent-result.json": json.dumps(result) for folder, result in results.items()})
        command = [project.dir / "scripts" / script]
        done = subprocess.run(command, cwd=project.root, env={"PATH": path, **env}, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


@needs_shell
def test_the_post_script_posts_the_last_or_the_validated_result(run_script):
    results = {"iteration-9/output": {"status": "ok", "summary": "Fine"}, "iteration-10/output": FINDINGS}
    body = "**2 broken links**\n\n- `$(id)` is gone\n"
    assert run_script("post-lint-docs.sh", results, ISSUE_URL="https://github.com/acme/app/pull/99") == (
        0,
        "issues|post-comment|--tracker|github|--project|acme/app|--number|99|"
        f"--marker|<!-- fullsend:lint-docs-agent -->|--result|-|{body}",
    )
    dry = run_script("post-lint-docs.sh", {}, POST_LINT_DOCS_DRY_RUN="1")
    assert dry == (0, f"{body}post-lint-docs: dry run, not posting\n")
    validated = run_script("post-lint-docs.sh", {}, FULLSEND_VALIDATED_ITERATION_DIR="iteration-9/output")
    assert validated == (0, "post-lint-docs: status=ok, nothing to post\n")
    assert run_script("post-lint-docs.sh", {}, ISSUE_URL="https://github.com/acme")[0] == 1


@needs_shell
def test_the_post_script_refuses_a_missing_or_bad_result(run_script):
    assert run_script("post-lint-docs.sh", {}) == (1, "post-lint-docs: the agent wrote no agent-result.json\n")
    for result in BAD_RESULTS:
        status, output = run_script("post-lint-docs.sh", {"iteration-1/output": result}, POST_LINT_DOCS_DRY_RUN="1")
        assert (status, "does not match" in output) == (1, True), result


@needs_shell
def test_the_validation_script_applies_the_schema(project, run_script):
    jsonschema = pytest.importorskip("jsonschema")
    schema = project.dir / "schemas/lint-docs-result.schema.json"
    assert not any(map(jsonschema.Draft202012Validator(json.loads(schema.read_bytes())).is_valid, BAD_RESULTS))
    script, env = "validate-output-schema.sh", {"FULLSEND_OUTPUT_SCHEMA": str(schema)}
    assert run_script(script, {"output": FINDINGS}, **env) == (0, "PASS: output validated against schema\n")
    status, output = run_script(script, {"output": BAD_RESULTS[0]}, **env)
    assert (status, output.startswith("FAIL: at /status: ")) == (1, True)
