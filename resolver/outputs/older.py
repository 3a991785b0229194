"""Projects that an older fullsend set up. Its workflow copies default files into `.fullsend` before each run."""

import os
import posixpath
import re

from resolver.manifest.config import BUILT_IN_AGENTS
from resolver.manifest.harness import Setting
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem

_AGENT = f"({'|'.join(BUILT_IN_AGENTS)})"
_DEFAULT_FILES = (
    rf"agents/{_AGENT}\.md|env/(gcp-vertex|code-agent|fix-agent)\.env|plugins/gopls-lsp|policies/base\.yaml"
    rf"|schemas/{_AGENT}-result\.schema\.json|scripts/((pre|post)-{_AGENT}|validate-output-schema)\.sh"
)


def is_older_setup(workspace: Workspace) -> bool:
    """Whether the project has `customized/`, which fullsend created in every project until v0.34."""
    return os.path.isdir(workspace.path("customized"))


def left_to_workflow(workspace: Workspace, setting: Setting[str]) -> Problem | None:
    """Return a warning if the path names an absent default file that an older workflow supplies at run time."""
    path = posixpath.normpath(setting.value)
    if not re.fullmatch(_DEFAULT_FILES, path) or os.path.lexists(workspace.path(path)) or not is_older_setup(workspace):
        return None
    message = f"{workspace.label(path)} is absent: fullsend's workflow supplies it at run time, but only up to v0.32"
    hint = "commit a copy before you upgrade; it is in internal/scaffold/fullsend-repo/ of fullsend-ai/fullsend v0.32.0"
    return Problem("workflow-file", message, setting.at, hint, "warning")
