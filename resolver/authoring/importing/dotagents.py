"""dotagents' `agents.toml` and `agents.lock`."""

import posixpath
import re

from resolver.authoring.importing.records import (
    ForeignProject,
    ForeignSkill,
    ForeignSource,
    hex_digits,
    published_skill,
    read_document,
    require_version,
    required,
)
from resolver.manifest.workspace import Workspace
from resolver.problems import Problem
from resolver.skills.sources import split_version
from resolver.yamltext.fields import Field, Fields

_NO_COUNTERPART = {
    "mcp": ("the MCP servers are", "keep them in each tool's own settings"),
    "hooks": ("the hooks are", "keep them in each tool's own settings"),
    "plugins": ("the plugins are", "add each with `sendlock skills add`"),
    "trust": ("the trusted sources are", "sendlock.yaml allows the owners that it names, and those in `allow:`"),
    "minimum_release_age": ("the minimum age of a release is", "pins move only when you run `sendlock update`"),
}


def read_dotagents(workspace: Workspace, found: ForeignProject, folder: str = "") -> None:
    if (manifest := read_document(workspace, f"{folder}agents.toml")) is None:
        return
    top = manifest.mapping()
    require_version(top["version"], range(1, 2))
    locked: dict[str, Field] = {}
    locked_subagents: dict[str, Field] = {}
    if (lock := read_document(workspace, f"{folder}agents.lock")) is not None:
        require_version(lock.mapping()["version"], range(1, 2))
        locked = lock.mapping()["skills"].mapping()
        locked_subagents = lock.mapping()["subagents"].mapping()
    found.targets += ["agents", *(["claude"] if {"claude", "cursor"} & set(top["agents"].texts()) else [])]
    host = "gitlab" if top["defaultRepositorySource"].text() == "gitlab" else "github"
    items = top["skills"].items()
    named = {required(item.mapping()["name"]) for item in items}
    for item in items:
        fields = item.mapping()
        source, name = required(fields["source"]), fields["name"].text()
        same_source = {
            key: entry.mapping() for key, entry in locked.items() if entry.mapping()["source"].text() == source
        }
        if name != "*":
            found.skills.append(_skill(name, item, same_source.get(name), host, folder))
        elif members := sorted(same_source.keys() - named - set(fields["exclude"].texts())):
            found.skills += (_skill(member, item, same_source[member], host, folder) for member in members)
            message = f"the skills of {source} are listed one by one, so `update` will add no new ones"
            hint = "to follow them all, run `sendlock skills add` with that source"
            found.remarks.append(Problem("not-imported", message, item.at, hint, "note"))
        else:
            whole = _skill(name, item, None, host, folder)
            written = f"{whole.repository}{whole.ref and '@'}{whole.ref}" if whole.repository else f"./{whole.path}"
            found.sources.append(ForeignSource(written, item.at, exclude=fields["exclude"].texts()))
    for item in top["subagents"].items():
        name, source = (required(item.mapping()[key]) for key in ("name", "source"))
        pin = locked_subagents[name].mapping() if name in locked_subagents else None
        subagent = _skill(name, item, pin if pin and pin["source"].text() == source else None, host, folder)
        inside = "" if subagent.repository else item.mapping()["path"].text()
        found.subagents.append(subagent._replace(path=posixpath.join(subagent.path, inside).rstrip("/")))
        if others := sorted(set((item.mapping()["targets"] or top["agents"]).texts()) - {"claude", "opencode"}):
            found.leave_out(f'the copies of "{name}" for {", ".join(others)} are', item.at, "keep them as they are")
    for key, (what, hint) in _NO_COUNTERPART.items():
        if top[key] and top[key].plain() not in ([], {}, {"allow_all": True}):
            found.leave_out(what, top[key].at, hint)


def _skill(name: str, item: Field, pin: Fields | None, host: str, folder: str) -> ForeignSkill:
    fields = item.mapping()
    source = fields["source"].text()
    if source.startswith("path:"):
        return ForeignSkill(name, item.at, "", folder + source.removeprefix("path:"), is_sought_by_name=True)
    if name != "*" and re.match(r"https://(?!git(hub|lab)\.com/)", source):
        return ForeignSkill(name, item.at, published_skill(source, name), is_unlocked=True)
    repository, ref = (source, "") if source.startswith(("git:", "git@", "ssh:")) else split_version(source)
    repository = repository.removeprefix("git:") if ":" in repository else f"{host}:{repository}"
    path = (pin["resolved_path"].text() if pin else "") or fields["path"].text()
    return ForeignSkill(
        name,
        item.at,
        repository,
        path,
        is_sought_by_name=not path,
        ref=fields["ref"].text() or ref,
        commit=hex_digits(pin["resolved_commit"], 40) if pin else "",
        is_unlocked=not (pin and pin["resolved_commit"]),
    )
