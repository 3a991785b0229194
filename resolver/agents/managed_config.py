"""A `config.yaml` that `fullsend repos` writes from a `repos.yaml`, and so would write our edits out of."""

from collections.abc import Iterator, Mapping

import yaml

from resolver.agents.config import TOP_FILE
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem
from resolver.yamltext.fields import Field

_MARK = b"managed by 'fullsend repos'"


def check_managed_edit(workspace: Workspace, edits: Mapping[str, bytes | None]) -> Iterator[Problem]:
    """If `edits` change a managed config, warn of what `repos.yaml` must say for that to last."""
    label, after = workspace.label(TOP_FILE), edits.get(workspace.path(TOP_FILE))
    if not (after and (before := workspace.read(TOP_FILE)) and _MARK in before.lstrip().partition(b"\n")[0]):
        return
    old, new = (Field.parse(data, label).plain() or {} for data in (before, after))
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    lines = yaml.safe_dump({"config": changed}, sort_keys=False, width=1 << 20).splitlines() if changed else []
    lines += (f"# and remove config.{key}" for key in old if key not in new)
    if lines:
        message = "`fullsend repos` manages this file and will undo the edit, unless repos.yaml has it too"
        hint = "put these lines in this repository's entry in repos.yaml, in place of the same keys"
        yield Problem("managed-config", message, Position(label, 1), hint, "warning", details=tuple(lines))
