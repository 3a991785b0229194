"""Whether an allow-list prefix may go when the agent that used it does."""

from contextlib import suppress

from resolver.authoring.draft import Draft
from resolver.manifest.config import default_allowed
from resolver.manifest.config_edits import disallow, indexes_of
from resolver.manifest.config_lists import AGENTS, ALLOWED
from resolver.manifest.editor import Editor
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.pipeline.request import Request
from resolver.pipeline.stages import open_runs, resolve_all
from resolver.pipeline.targets import Roster
from resolver.problems import Problem, Problems, SendlockError
from resolver.sources.trust import LOCKED

_OUT_OF_REACH = ("unproved", "not-cached", "network", "no-repository", "invalid-token", "untrusted-certificate")


def mark_if_at_risk(draft: Draft, name: str, prefix: str) -> None:
    """Say beside a new entry that its prefix is the user's own, if removing the entry would take the prefix along."""
    if _is_removable(draft, prefix, but=name):
        draft.editor.remark([AGENTS, *indexes_of(draft.editor, name)], lambda rest: rest + _mark(name))


def forget_mark(editor: Editor, name: str) -> bool:
    """Take that comment away, and tell whether it was there."""
    is_marked = _mark(name).encode() in editor.data
    for index in indexes_of(editor, name) if is_marked else ():
        editor.remark([AGENTS, index], lambda rest: rest.replace(_mark(name), "", 1))
    return is_marked


def drop_if_unused(draft: Draft, prefix: str) -> bool:
    """Only resolving shows what remote harnesses and skills need, so the agents are resolved without the prefix."""
    if not _is_removable(draft, prefix):
        return False
    kept, draft.editor = draft.editor, Editor(draft.editor.data, draft.editor.file)
    with_prefix = draft.edits()
    disallow(draft.editor, prefix)
    failures = _failures(draft, draft.edits())
    if unreached := next((problem for problem in failures if problem.code in _OUT_OF_REACH), None):
        message = f"kept {prefix} in {ALLOWED}, since another agent may need it: {unreached.message}"
        hint = "delete the prefix by hand if `sendlock lock` passes without it"
        draft.warnings.append(Problem("prefix-kept", message, hint=hint, severity="warning"))
    if unreached or (failures and not _refused(failures) <= _refused(_failures(draft, with_prefix))):
        draft.editor = kept
    return draft.editor is not kept


def _mark(name: str) -> str:
    return f"  # removing {name} keeps its allow-list prefix"


def _is_removable(draft: Draft, prefix: str, but: str = "") -> bool:
    """As far as the local files tell. A default is in force anyway, and the built-in agents use it."""
    if prefix in default_allowed() or prefix not in draft.editor.root.mapping()[ALLOWED].texts():
        return False
    workspace, config = draft.workspace, draft.drafted_config()
    sources = [entry.get("source") for entry in config.agents if entry.name != but]
    if any(source.lower().startswith(prefix.lower()) for source in sources):
        return False
    # Resolving passes over a disabled agent, and over a harness's own list of what it may fetch while it runs.
    sources += (source.value for source in Roster.of(workspace, config).sources.values())
    return not any(_mentions(workspace, source, prefix) for source in sources if source and not is_url(source))


def _mentions(workspace: Workspace, name: str, prefix: str) -> bool:
    with suppress(SendlockError):
        return workspace.real(name) is not None and prefix.lower().encode() in (workspace.read(name) or b"").lower()
    return False


def _failures(draft: Draft, edits: dict[str, bytes]) -> list[Problem]:
    problems = Problems()
    with problems:
        resolve_all(open_runs(draft.project, draft.origins, LOCKED, Request(forge="all"), edits))
    return [problem for problem in problems if problem.severity == "error"]


def _refused(failures: list[Problem]) -> set[str]:
    return {problem.message for problem in failures if problem.code == "not-allowed"}
