"""Locking one project with both tools, and naming the reason for each difference."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from lockfiles import native
from lockfiles.model import Resource
from tests.support import Project

from .projects import FORGES

UNEXPLAINED = "UNEXPLAINED"
_POLICY_IS_REPLACED = "a policy in a base's forge block is not fetched, as the child's now replaces it"


class Dependency(NamedTuple):
    field: str
    type: str
    url: str
    sha256: str


def compare(project: Project, fullsend: Path) -> Iterator[str]:
    def refusal_of_peer(copy: Project, *flags: str) -> str:
        command = [fullsend, "lock", "--all", "--fullsend-dir", copy.dir, *flags]
        done = subprocess.run(command, env=copy.environ(), capture_output=True, text=True)
        return done.stderr.strip()[-400:] if done.returncode else ""

    theirs = project.clone()
    ours, refusal = project.run("lock", "--json", expect=None).json, refusal_of_peer(theirs)
    if refusal:
        yield _why_only_fullsend_refuses(refusal, project) if ours["ok"] else "both refuse"
    elif not ours["ok"]:
        if any(refusal_of_peer(theirs, "--update", "--forge", forge) for forge in FORGES):
            yield "only sendlock refuses, for a mistake that fullsend finds once it is told the forge"
        else:
            yield _why_only_sendlock_refuses(ours["problems"][-1])
    else:
        yield "both lock"
        yield from _compare_locks(project, theirs)
        for failure in filter(None, (refusal_of_peer(project, "--update", "--offline", "--forge", f) for f in FORGES)):
            agent = re.search(r"(\w+): resolving remote resources: resolving policy", failure)
            is_known = agent and _inherits_forge(project, agent[1])
            yield _POLICY_IS_REPLACED if is_known else f"{UNEXPLAINED}: our cache does not serve: {failure}"


def _why_only_fullsend_refuses(refusal: str, project: Project) -> str:
    if re.search(r"reading (provider|profile).*no such file", refusal) and "source: https" in project.read(
        "config.yaml"
    ):
        return "only fullsend refuses, as it looks on disk for the provider or profile of an agent registered by URL"
    return f"{UNEXPLAINED}: only fullsend refuses: {refusal}"


def _why_only_sendlock_refuses(error: dict) -> str:
    if error["field"].startswith("agents[") or "".join(error["chain"][1:2]).startswith("https://"):
        return "only sendlock refuses, for a mistake in an agent registered by URL, which fullsend passes over"
    return f"{UNEXPLAINED}: only sendlock refuses: {error}"


def _compare_locks(project: Project, theirs: Project) -> Iterator[str]:
    ours = _entries(project)
    for name, expected in _entries(theirs).items():
        digests = {resource.sha256 for resource in _resources(project, name)}
        inherits_forge = _inherits_forge(project, name)
        for item in (item for item in expected if item.sha256 not in digests):
            is_known = inherits_forge and item.field == "policy"
            yield _POLICY_IS_REPLACED if is_known else f"{UNEXPLAINED}: sendlock.lock lacks {item}"
        if name in ours:
            yield from _explain([item for item in expected if item.sha256 in digests], ours[name], inherits_forge)
        else:
            yield "an agent is left out of lock.yaml, as its variants load different things"


def _explain(theirs: list[Dependency], ours: list[Dependency], inherits_forge: bool) -> Iterator[str]:
    for item in set(theirs) - set(ours):
        if re.match(r"forge\.\w+\.(providers|openshell)", item.field):
            yield "one forge's provider or profile is dropped, as it would leak into the other"
        elif inherits_forge and item[1:] in [mine[1:] for mine in ours]:
            yield "a position differs, as a base's forge block is now applied before its child"
        else:
            yield f"{UNEXPLAINED}: lock.yaml lacks {item}"
    for item in set(ours) - set(theirs):
        if item[1:] in [other[1:] for other in theirs]:
            yield "an entry is repeated for another position"
        elif inherits_forge or ours[0].field == "agent_source":
            yield "more is locked, for a base's forge block or an agent registered by URL"
        else:
            yield f"{UNEXPLAINED}: lock.yaml also has {item}"
    if not inherits_forge and [item for item in ours if item in theirs] != [item for item in theirs if item in ours]:
        yield f"{UNEXPLAINED}: the order differs"


def _inherits_forge(project: Project, name: str) -> bool:
    """Whether a base of the agent, local or remote, has a `forge:` block."""
    digests = (resource.sha256 for resource in _resources(project, name) if resource.kind == "harness")
    bases = [project.dir / ".fullsend-cache/resources/sha256" / digest / "content" for digest in digests]
    return any("forge" in yaml.safe_load(path.read_bytes()) for path in [*bases, *project.dir.glob(f"bases/{name}.*")])


def _resources(project: Project, name: str) -> list[Resource]:
    sections = native.loads(project.read("sendlock.lock")).sections
    return [resource for section in sections if section.name == name for resource in section.resources]


def _entries(project: Project) -> dict[str, list[Dependency]]:
    """Later fullsend ends an inherited plugin's URL at its folder, and so do we."""
    path = project.dir / "lock.yaml"
    harnesses = yaml.load(path.read_bytes(), yaml.CBaseLoader)["harnesses"] if path.exists() else {}
    return {
        name: [
            Dependency(item["field"], item["type"], item["url"].removesuffix("plugin.json"), item["sha256"])
            for item in entry["dependencies"]
        ]
        for name, entry in harnesses.items()
    }
