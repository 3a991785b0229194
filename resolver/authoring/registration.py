"""`agent add` and `agent remove`, each with what it means for the allow-list. After an error, nothing is written."""

import os
import re
from contextlib import suppress

from resolver.agents.config import default_allowed, name_from_source
from resolver.agents.config_edits import AGENTS, ALLOWED, allow, disallow, extend, indexes_of, prefix_of, unregister
from resolver.agents.config_rules import source_problem
from resolver.agents.roster import Roster
from resolver.authoring.draft import Draft, drafting
from resolver.authoring.entries import AgentChange, AgentEntry, not_registered, require_free_name, require_valid_name
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.urls import Download, host_of, is_url, parse_url
from resolver.manifest.workspace import Workspace
from resolver.pins.locating import Pasted, PinnedUrl, pin_url
from resolver.pipeline.context import load_policy
from resolver.problems import Position, Problem, Problems, SendlockError, error
from resolver.project import Project
from resolver.request import Request
from resolver.sources.trust import LOCKED
from resolver.yamltext.editor import Editor

_OUT_OF_REACH = ("unproved", "not-cached", "network", "no-repository", "invalid-token", "untrusted-certificate")


_UNPINNED = Problem(
    "unpinned-url",
    "non-GitHub URLs must use a pinned commit SHA, unless they are on a git forge that sendlock can ask",
    hint="write https://HOST/OWNER/REPO/COMMIT/PATH with all 40 digits, or copy the harness into .fullsend",
)


def agent_add(project: Project, source: str, *, name: str | None = None) -> AgentChange:
    """Register a harness: by its path from the `.fullsend` directory, or by a URL, which is pinned and allowed."""
    with drafting(project) as draft:
        ref, prefix = "", None
        if "://" in source:
            pinned = _pin(draft, source)
            source, ref = pinned.url, pinned.ref
        else:
            _require_file(draft.workspace, source)
        entry = {"name": name, "source": source, "ref": ref}
        name = name or name_from_source(source)
        require_valid_name(name, hint="choose another with --name")
        require_free_name(draft.config, name)
        extend(draft.editor, AGENTS, {key: value for key, value in entry.items() if value})
        if is_url(source):
            _mark_if_at_risk(draft, name, prefix_of(source))
            prefix = _allow(draft, source)
        lock = draft.commit()
    return AgentChange(AgentEntry(name, source, ref), lock, (prefix,) if prefix else (), tuple(draft.warnings))


def agent_remove(project: Project, name: str) -> AgentChange:
    """Drop the agent's entry, and its allow-list prefix if nothing else needs that. Its files stay."""
    with drafting(project) as draft:
        entry, top, base = draft.config.entry(name), draft.config.top, draft.config.base
        if not entry:
            raise not_registered(draft.config, name)
        if inherited := next(
            (each for each in (base.agents if base else ()) if each.name.lower() == name.lower()), None
        ):
            hint = f"remove it there, or add `- {{name: {entry.name}, enabled: false}}` under agents: in config.yaml"
            problem = Problem("inherited-agent", f'agent "{entry.name}" is registered here', inherited.at, hint)
            if not indexes_of(draft.editor, name):
                raise SendlockError(problem)
            draft.warnings.append(problem._replace(message=f"{problem.message} too", severity="warning"))
        keeps_prefix = _forget_mark(draft.editor, entry.name)
        unregister(draft.editor, name)
        sources = [each.get("source") for each in (top.agents if top else ()) if each.name.lower() == name.lower()]
        prefixes = () if keeps_prefix else sorted({prefix_of(source) for source in sources if is_url(source)})
        dropped = [prefix for prefix in prefixes if _drop_if_unused(draft, prefix)]
        lock = draft.commit()
    return AgentChange(AgentEntry.of(entry), lock, tuple(dropped), tuple(draft.warnings))


def _mark_if_at_risk(draft: Draft, name: str, prefix: str) -> None:
    """Say beside a new entry that its prefix is the user's own, if removing the entry would take the prefix along."""
    if _is_removable(draft, prefix, but=name):
        draft.editor.remark([AGENTS, *indexes_of(draft.editor, name)], lambda rest: rest + _mark(name))


def _forget_mark(editor: Editor, name: str) -> bool:
    """Remove the comment that keeps an entry's prefix, and return whether it was there."""
    is_marked = _mark(name).encode() in editor.data
    for index in indexes_of(editor, name) if is_marked else ():
        editor.remark([AGENTS, index], lambda rest: rest.replace(_mark(name), "", 1))
    return is_marked


def _drop_if_unused(draft: Draft, prefix: str) -> bool:
    """Drop an allow-list prefix if the agents resolve without it. Only resolving shows what remote files need."""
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
    """Whether no local file needs the prefix. A default prefix stays, since the built-in agents use it."""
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
        draft.context.resolve(draft.context.open_agents(LOCKED, Request(forge="all"), edits))
    return [problem for problem in problems if problem.severity == "error"]


def _refused(failures: list[Problem]) -> set[tuple[str, str]]:
    return {problem.fault for problem in failures if problem.code == "not-allowed"}


def _pin(draft: Draft, url: str) -> PinnedUrl:
    is_download = isinstance(parse_url(url), Download)
    if host_of(url) == "github.com" and is_download:
        hint = "open the harness file on GitHub, and copy its URL: https://github.com/OWNER/REPO/blob/REF/PATH"
        raise error("invalid-url", "this URL names no file of a repository", hint=hint)
    has_commit = re.match(r"[^?#]*/[0-9a-f]{40}/", url)
    if is_url(url) and is_download and not has_commit:
        raise SendlockError(_UNPINNED)
    allowed = AllowList([*(entry.value for entry in draft.config.allowed), prefix_of(url)])
    pinned = pin_url(draft.context.origins, Pasted(url, is_tree=False), allowed, load_policy(draft.workspace))
    if not pinned.commit and not has_commit:
        raise SendlockError(_UNPINNED)
    return pinned


def _require_file(workspace: Workspace, source: str) -> None:
    if problem := source_problem(Setting(source, Position(""), Origin(""))):
        raise SendlockError(problem._replace(at=None))
    if not os.path.isfile(workspace.path(source)):
        hint = f"name a harness file by its path from {workspace.label('') or './'}, such as harness/lint.yaml"
        if os.path.isfile(source) and (inside := workspace.real(os.path.abspath(source))):
            hint = f"a path starts at {workspace.label('')}, so write {inside}"
        raise error("not-found", f"local path does not exist, or is no file: {workspace.label(source)}", hint=hint)
    if workspace.real(source) is None:
        raise error("outside-directory", f'"{source}" escapes via symlink', hint="move the file into .fullsend")


def _allow(draft: Draft, url: str) -> str | None:
    if not draft.config.allowed:
        message = "allowed_remote_resources was empty and allowed nothing; with an entry, it allows the defaults too"
        hint = "to keep it closed, remove the agent and copy its harness into .fullsend"
        draft.warnings.append(Problem("allow-list-opened", message, hint=hint, severity="warning"))
    return allow(draft.editor, (entry.value for entry in draft.config.allowed), url)
