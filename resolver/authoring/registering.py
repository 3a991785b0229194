"""Adding an entry to `agents:` and removing one, each with what that means for the allow-list."""

import os
import re

from resolver.authoring.draft import Draft, drafting
from resolver.authoring.entries import AgentChange, AgentEntry, not_registered, require_free_name, require_valid_name
from resolver.authoring.prefixes import drop_if_unused, forget_mark, mark_if_at_risk
from resolver.manifest.allowlist import AllowList
from resolver.manifest.config import name_from_source
from resolver.manifest.config_edits import allow, indexes_of, prefix_of, unregister
from resolver.manifest.config_lists import AGENTS, extend
from resolver.manifest.config_rules import source_problem
from resolver.manifest.harness import Origin, Setting
from resolver.manifest.policy import load_policy
from resolver.manifest.urls import host_of, is_url, locate
from resolver.manifest.workspace import Workspace
from resolver.pins.locating import Pasted, PinnedUrl, pin_url
from resolver.problems import Position, Problem, SendlockError, error
from resolver.project import Project

_UNPINNED = Problem(
    "unpinned-url",
    "non-GitHub URLs must use a pinned commit SHA, unless they are on a git forge that sendlock can ask",
    hint="write https://HOST/OWNER/REPO/COMMIT/PATH with all 40 digits, or copy the harness into .fullsend",
)


def add(project: Project, source: str, given_name: str | None) -> AgentChange:
    with drafting(project) as draft:
        ref, prefix = "", None
        if "://" in source:
            pinned = _pin(draft, source)
            source, ref = pinned.url, pinned.ref
        else:
            _require_file(draft.workspace, source)
        name = given_name or name_from_source(source)
        require_valid_name(name, hint="choose another with --name")
        require_free_name(draft.config, name)
        entry = {"name": given_name, "source": source, "ref": ref}
        extend(draft.editor, AGENTS, {key: value for key, value in entry.items() if value})
        if is_url(source):
            mark_if_at_risk(draft, name, prefix_of(source))
            prefix = _allow(draft, source)
        lock = draft.commit()
    return AgentChange(AgentEntry(name, source, ref), lock, (prefix,) if prefix else (), tuple(draft.warnings))


def remove(project: Project, name: str) -> AgentChange:
    with drafting(project) as draft:
        entry, top, base = draft.config.current().get(name.lower()), draft.config.top, draft.config.base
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
        keeps_prefix = forget_mark(draft.editor, entry.name)
        unregister(draft.editor, name)
        sources = [each.get("source") for each in (top.agents if top else ()) if each.name.lower() == name.lower()]
        prefixes = () if keeps_prefix else sorted({prefix_of(source) for source in sources if is_url(source)})
        dropped = [prefix for prefix in prefixes if drop_if_unused(draft, prefix)]
        lock = draft.commit()
    return AgentChange(AgentEntry.of(entry), lock, tuple(dropped), tuple(draft.warnings))


def _pin(draft: Draft, url: str) -> PinnedUrl:
    if host_of(url) == "github.com" and not locate(url):
        hint = "open the harness file on GitHub, and copy its URL: https://github.com/OWNER/REPO/blob/REF/PATH"
        raise error("invalid-url", "this URL names no file of a repository", hint=hint)
    has_commit = re.match(r"[^?#]*/[0-9a-f]{40}/", url)
    if is_url(url) and not locate(url) and not has_commit:
        raise SendlockError(_UNPINNED)
    allowed = AllowList([*(entry.value for entry in draft.config.allowed), prefix_of(url)])
    pinned = pin_url(draft.origins, Pasted(url, is_tree=False), allowed, load_policy(draft.workspace))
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
