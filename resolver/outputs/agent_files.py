"""The files and folders, other than skills, that a composed harness names."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from resolver.agents.config import BUILT_IN_AGENTS
from resolver.agents.harness import SCRIPTS, Block
from resolver.agents.inherited import url_of
from resolver.agents.resolve import Agent
from resolver.agents.rules import is_provider_file
from resolver.agents.runner import Release, read_runners
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.workspace import Workspace
from resolver.outputs.file_trees import File, fetched_file, fetched_folder, read_file, read_folder
from resolver.problems import Problem, SendlockError

_AGENT = f"({'|'.join(BUILT_IN_AGENTS)})"
_DEFAULT_FILES = (
    rf"agents/{_AGENT}\.md|env/(gcp-vertex|code-agent|fix-agent)\.env|plugins/gopls-lsp|policies/base\.yaml"
    rf"|schemas/{_AGENT}-result\.schema\.json|scripts/((pre|post)-{_AGENT}|validate-output-schema)\.sh"
)


Role = Literal["agent", "policy", "script", "schema", "input", "plugin", "profile", "provider", "host_file", "server"]


class Named(NamedTuple):
    setting: Setting[str]
    role: Role
    optional: bool = False

    @property
    def url(self) -> str | None:
        """The key in `Agent.contents`, or None for a local path. A script's key may be that of its folder."""
        return url_of(
            self.setting, "scripts" if self.role == "script" else "plugin" if self.role == "plugin" else "file"
        )

    def left_to_workflow(self, agent: Agent) -> Problem | None:
        return None if self.optional or self.url else left_to_workflow(agent.workspace, self.setting)


def left_to_workflow(workspace: Workspace, setting: Setting[str]) -> Problem | None:
    """Return a warning if the path names an absent default file that an older workflow supplies at run time."""
    path = posixpath.normpath(setting.value)
    if not re.fullmatch(_DEFAULT_FILES, path) or os.path.lexists(workspace.path(path)):
        return None
    if not _has_older_workflow(workspace):
        return None
    message = f"{workspace.label(path)} is absent: fullsend's workflow supplies it at run time, but only up to v0.32"
    hint = "commit a copy before you upgrade; it is in internal/scaffold/fullsend-repo/ of fullsend-ai/fullsend v0.32.0"
    return Problem("workflow-file", message, setting.at, hint, "warning")


def named_in(harness: Block) -> Iterator[Named]:
    """Yield each path that the harness names, except those with a variable, which only a run can expand."""
    values = harness.values
    roles: dict[str, Role] = {"agent": "agent", "policy": "policy", "agent_input": "input"}
    yield from (Named(values[field], role) for field, role in roles.items() if field in values)
    yield from (Named(values[field], "script") for field in SCRIPTS if field in values)
    if (schema := values.get("validation_loop.schema")) and "${" not in schema.value:
        yield Named(schema, "schema")
    yield from (Named(plugin.path, "plugin") for plugin in harness.plugins)
    yield from (Named(profile, "profile") for profile in harness.profiles)
    yield from (Named(provider, "provider") for provider in harness.providers if is_provider_file(provider.value))
    yield from (
        Named(file.src, "host_file", file.optional) for file in harness.host_files if "${" not in file.src.value
    )
    # fullsend fetches no server's script, so even a remote harness's is looked for on disk.
    scripts = (server.script for server in harness.api_servers if server.script.value)
    yield from (Named(script._replace(origin=Origin(script.origin.name)), "server") for script in scripts)


def read_named(agent: Agent, named: Named) -> File | Mapping[str, File] | None:
    """Read a named file or folder; a script comes alone. Return None if it is optional and absent, or unresolved."""
    path, at = named.setting.value, named.setting.at
    if url := named.url:
        content = agent.contents.get(url)
        if content is None or not content.files:
            return content and fetched_file(url, content)
        files = fetched_folder(url, content)
        return files.get(posixpath.basename(path)) if named.role == "script" else files
    if named.role == "plugin":
        return read_folder(agent.workspace, path, at, "plugin")
    if named.role in ("input", "host_file") and os.path.isdir(agent.workspace.path(path)):
        return read_folder(agent.workspace, path, at)
    try:
        return read_file(agent.workspace, posixpath.normpath(path), at)
    except SendlockError as failure:
        if named.optional and failure.problems[0].code == "not-found":
            return None
        raise


def _has_older_workflow(workspace: Workspace) -> bool:
    """Whether the project calls a reusable workflow that copies default files into `.fullsend` before each run."""
    with suppress(SendlockError):
        releases = (Release(runner.workflow_release, runner.at) for runner in read_runners(workspace))
        return any(release.precedes("v0.33.0") for release in releases)
    return False
