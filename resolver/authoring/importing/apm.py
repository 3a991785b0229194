"""apm's `apm.yml` and `apm.lock.yaml`."""

import posixpath
import re

from resolver.authoring.importing.records import (
    ForeignProject,
    ForeignSkill,
    ForeignSource,
    hex_digits,
    read_document,
    require_version,
    required,
    spell_source,
)
from resolver.manifest.workspace import Workspace
from resolver.skills.sources import is_local
from resolver.skills.typed import tidy_paste
from resolver.yamltext.fields import Field

_TARGETS = {"agent-skills": "agents", "vscode": "copilot", "kiro": "kiro-cli", "hermes": "hermes-agent"}
_DEPLOYED_SKILL = r"(?:^|/)skills/([^/]+)(?:/|$)"
_DEPLOYED_SUBAGENT = r"\.(?:claude|opencode)/agents/([^/]+)\.md"
_STAYS = "they stay where apm put them"


def read_apm(workspace: Workspace, found: ForeignProject) -> None:
    locked = set()
    if (lock := read_document(workspace, "apm.lock.yaml")) is not None:
        require_version(lock.mapping()["lockfile_version"], range(1, 3))
        locked = {_read_locked(package, found) for package in lock.mapping()["dependencies"].items()}
    if (manifest := read_document(workspace, "apm.yml")) is None:
        return
    top = manifest.mapping()
    targets = top["targets"] or top["target"]
    names = targets.texts() if targets.is_list else re.findall(r"[\w-]+", targets.text())
    found.targets += (_TARGETS.get(name, name) for name in names)
    for group in (top["dependencies"], top["devDependencies"]):
        for kind, listed in group.mapping().items():
            if kind == "apm":
                for item in listed.items():
                    _read_listed(item, locked, found)
            elif listed.items():
                found.leave_out(f"the {kind.upper()} servers are", listed.at, "keep them in each tool's own settings")


def _read_locked(package: Field, found: ForeignProject) -> str:
    """Take a package's skills from the list of what was deployed, and return the package's key."""
    fields = package.mapping()
    local, path = fields["local_path"].text(), fields["virtual_path"].text()
    host = ":".join(filter(None, (fields["host"].text() or "github.com", fields["port"].text())))
    project = local or required(fields["repo_url"])
    repository = "" if local else f"https://{host}/{project.removeprefix(f'{host}/')}"
    if fields["source"].text() == "registry":
        found.leave_out(f"{project}, which is from a registry, is", package.at, "add its git repository instead")
        return _key(repository, path)
    deployed = {file: re.search(_DEPLOYED_SKILL, file) for file in fields["deployed_files"].texts()}
    names = list(dict.fromkeys(match[1] for match in deployed.values() if match))
    kind, commit = fields["package_type"].text(), hex_digits(fields["resolved_commit"], 40)
    is_skill = kind in ("claude_skill", "hybrid") or bool(path and not kind and not path.endswith(".md"))
    if not deployed and is_skill:
        names = [fields["alias"].text() or posixpath.basename(path or project)]
    elif not deployed:
        written = local or spell_source(repository, path, commit)
        found.sources.append(ForeignSource(written, package.at, fields["skill_subset"].texts()))
    is_one_skill = is_skill and len(names) == 1
    ref = fields["resolved_tag"].text() or fields["resolved_ref"].text()
    found.skills += (
        ForeignSkill(
            name,
            package.at,
            repository,
            local or path,
            is_sought_by_name=not is_one_skill,
            ref=ref,
            version_range=fields["constraint"].text(),
            commit=commit,
            is_renamed=is_one_skill and bool(fields["alias"]),
        )
        for name in names
    )
    subagents = {file: match[1] for file in deployed if (match := re.fullmatch(_DEPLOYED_SUBAGENT, file))}
    found.subagents += (
        ForeignSkill(name, package.at, repository, local or path, ref=ref, commit=commit)
        for name in dict.fromkeys(subagents.values())
    )
    if others := tuple(file for file, match in deployed.items() if not match and file not in subagents):
        found.leave_out(f"the files of {project} that are neither skills nor subagents are", package.at, _STAYS, others)
    return _key(local or repository, path)


def _read_listed(item: Field, locked: set[str], found: ForeignProject) -> None:
    names: tuple[str, ...] = ()
    if item.is_mapping:
        fields = item.mapping()
        if not (fields["git"] or fields["path"]):
            if not locked:
                found.leave_out("this package of a marketplace or registry is", item.at, "run `apm install` first")
            return
        source = fields["git"].text() or fields["path"].text()
        path, ref = fields["path"].text() if fields["git"] else "", fields["ref"].text()
        names = fields["skills"].texts() if fields["skills"].is_list else ()
    else:
        (source, _, ref), path = item.text().partition("#"), ""
    if _key(source, path) in locked:
        return
    written = source if is_local(source) else spell_source(source, path, ref)
    found.sources.append(ForeignSource(written, item.at, tuple(name for name in names if name != "*")))


def _key(source: str, path: str) -> str:
    """Return the same text for a package, however the manifest and the lock spell it."""
    if is_local(source):
        return posixpath.normpath(source)
    project = re.sub(r"^(?:\w+://)?(?:\w+@)?([^/:]+)(?::\d+(?=/))?[:/]", r"\1/", tidy_paste(source))
    project = project.removeprefix("github.com/").removesuffix(".git")
    return posixpath.join(project, path).rstrip("/").lower()
