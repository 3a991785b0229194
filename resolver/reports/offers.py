"""What a source offers, read without installing it: `skills add --list` and `skills show SOURCE`."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.problems import error
from resolver.project import Project
from resolver.skills.browsing import Browser, Offer
from resolver.skills.discovery import FoundItem, file_of
from resolver.skills.manifest import load_skillset
from resolver.skills.sources import ItemKind
from resolver.skills.typed import TypedSource, read_typed


class OfferedSkill(NamedTuple):
    name: str
    kind: ItemKind
    description: str
    source: str
    """The source that adds this one alone."""
    omission: str
    """Why adding the whole folder leaves it out. Empty if it is published."""


class Preview(NamedTuple):
    skill: OfferedSkill
    text: str
    """The whole SKILL.md, or the subagent's file."""
    files: tuple[str, ...]


def skills_offered(project: Project, source: str, *, subagent: bool = False) -> list[OfferedSkill]:
    """List all that a repository or folder holds now, with what it publishes first. Raises SendlockError."""
    with _browsing(project, source, subagent) as (typed, offer):
        findings = _named_by(typed, offer) or offer.named_findings
        if not findings:
            raise error("not-found", f"{offer.top} holds no {offer.pattern.item.kind}", hint="check the path")
        return [_offered(finding, offer) for finding in findings]


def skills_preview(project: Project, source: str, name: str = "") -> Preview:
    """Read one skill or subagent of a source. `name` chooses among several. Raises SendlockError."""
    with _browsing(project, source, subagent=False) as (typed, offer):
        own = [finding for finding in offer.findings if finding.item.folder == typed.source.item.folder]
        found = [offer.require(name)] if name else _named_by(typed, offer) or own or offer.published
        if len(found) != 1:
            message = f"{offer.top} publishes {len(found) or 'no'} skills"
            hint = f"name one with --skill NAME; `{offer.command('--list')}` lists them"
            raise error("ambiguous-name" if found else "not-found", message, hint=hint)
        (finding,) = found
        file, inside = file_of(finding.item, offer.files), posixpath.join(finding.item.folder, "")
        if (data := offer.files.read([file]).get(file)) is None:
            raise error("unreadable-file", f"cannot read {file} of {offer.top}", hint="`skills add` says why")
        files = sorted(path.removeprefix(inside) for path in offer.files.paths if path.startswith(inside))
        return Preview(_offered(finding, offer), data.decode("utf-8-sig", "replace"), tuple(files))


@contextmanager
def _browsing(project: Project, source: str, subagent: bool) -> Iterator[tuple[TypedSource, Offer]]:
    workspace = Workspace(os.getcwd())
    with Context(project, hold=()) as context:
        # The manifest's `allow:` says where a renamed repository may lead.
        browser = Browser(load_skillset(Workspace(project.skills_dir or workspace.folder)), workspace, context.origins)
        typed = read_typed(source, workspace.folder, browser)
        if typed.source.item.is_tree:
            yield typed, browser.offer_of(typed.source, subagent)
        else:
            yield (
                typed,
                browser.offer(typed.source.at_path(posixpath.join(posixpath.dirname(typed.source.item.path), "*"))),
            )


def _named_by(typed: TypedSource, offer: Offer) -> list[FoundItem]:
    """Return the one skill or subagent that the source itself names, if it names one by name or by file."""
    if not typed.source.item.is_tree:
        return [offer.require(typed.source.item.folder_name)]
    return [offer.require(typed.skill, may_be_ref=True)] if typed.skill else []


def _offered(finding: FoundItem, offer: Offer) -> OfferedSkill:
    source = offer.pattern.at_path(finding.item.path).spelling
    omission = finding.omission.value if finding.omission else ""
    return OfferedSkill(finding.name, finding.item.kind, finding.frontmatter.description, source, omission)
