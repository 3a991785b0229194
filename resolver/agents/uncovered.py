"""Inputs of newer releases of fullsend that a lock cannot cover. Each is an error, so that none is passed over."""

from collections.abc import Iterator

from lockfiles.digests import file_digest
from resolver.agents.config import BASE_FILE, Config
from resolver.agents.harness import WORKFLOW_KEYS, Block
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem
from resolver.yamltext.fields import Field

PRESET_LOCK = "preset.lock.yaml"


def check_imports(config: Config) -> Iterator[Problem]:
    for file in filter(None, (config.top, config.base)):
        if file.fields["imports"].items():
            message = "imported configs are not covered: fullsend downloads them on every run, and they may add agents"
            hint = f"copy what they hold into {BASE_FILE}, and remove imports:"
            yield Problem("not-covered", message, file.fields["imports"].at, hint)


def check_workflow(harness: Block) -> Iterator[Problem]:
    """A runtime workflow in the user's own repository needs no lock. Any other is refused."""
    for workflow in filter(None, map(harness.values.get, WORKFLOW_KEYS)):
        if workflow.origin.root or "://" in workflow.value.get("source", ""):
            message = "a remote runtime workflow is not covered, so fullsend would download it outside the lock"
            hint = f"copy it into this repository, and give that path as {workflow.at.field}.source in your harness"
            yield Problem("not-covered", message, workflow.at, hint)


def check_preset(workspace: Workspace) -> Iterator[Problem]:
    """Check `config.base.yaml` against the hash that `preset.lock.yaml` records for it. Raises SendlockError."""
    if (record := workspace.read(PRESET_LOCK)) is None:
        return
    recorded = Field.parse(record, workspace.label(PRESET_LOCK)).mapping()["sha256"]
    preset = workspace.read(BASE_FILE) or b""
    if not recorded.text():
        message = f"the preset is not covered: there is no sha256 to check {BASE_FILE} against"
        yield Problem("not-covered", message, recorded.at, f"add the output of `sendlock hash` for {BASE_FILE}")
    elif recorded.text().lower() not in map(file_digest, (preset, preset.replace(b"\r\n", b"\n"))):
        at, hint = Position(workspace.label(BASE_FILE)), "restore it, and put your own settings in config.yaml"
        yield Problem("integrity", f"this is not the preset that {PRESET_LOCK} records", at, hint)
