"""A fullsend agent's skills as packages, to try them in another tool. Nothing in its directory is written."""

import os
from collections.abc import Iterator

from lockfiles.model import FORGES
from resolver.agents.effective import running
from resolver.agents.run import AgentsRun
from resolver.installer.copies import scan
from resolver.installer.kinds import copies_for
from resolver.installer.ownership import own_receipt
from resolver.installer.packages import Package
from resolver.installer.places import InstallPlace, InstallScope
from resolver.manifest.urls import is_url
from resolver.outputs.skill_files import StagedSkill, stage_skills
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, Problems
from resolver.request import Request
from resolver.sources.trust import FROZEN, LOCKED
from resolver.store.litter import check_bytecode
from resolver.store.receipts import Receipt


def composed_packages(
    context: Context, name: str, forge: str | None, *, frozen: bool
) -> tuple[list[Package], Problems]:
    """Return the agent's skills as packages, and the warnings about them. Raises SendlockError."""
    run = context.open_agents(FROZEN if frozen else LOCKED, Request((name,)))
    if frozen:
        context.resolve_current(run)
    else:
        context.resolve(run)
    problems = Problems()
    return _packages(run, name, forge, problems), problems


def check_composed(run: AgentsRun, place: InstallPlace, scope: InstallScope, *, strict: bool) -> list[Problem]:
    """Report how a folder differs from the agent's skills, on the platform that they were installed for.

    If the receipt names no platform, the one that fits best is taken.
    """
    receipt = own_receipt(place.real, scope)
    if not receipt.rows:
        return []
    failures = Problems()
    outcomes = []
    for forge in [receipt.forge] if receipt.forge in ("", *FORGES) else ["", *FORGES]:
        with failures:
            outcomes.append(list(_differences(run, place, receipt, scope._replace(forge=forge), strict)))
    return min(outcomes, key=lambda found: (sum(p.code == "not-locked" for p in found), len(found)), default=failures)


def _differences(
    run: AgentsRun, place: InstallPlace, receipt: Receipt, scope: InstallScope, strict: bool
) -> Iterator[Problem]:
    is_there = run.roster.find(scope.agent) in run.agents
    copies = copies_for(_packages(run, scope.agent, scope.forge, Problems()), place) if is_there else []
    command = scope.command + (" --remove" if not is_there else f" --forge {scope.forge}" if scope.forge else "")
    for copy in (copy for copy in copies if not copy.is_in_place(place)):
        found = scan(place.real, copy.name)
        yield from check_bytecode(place.real, found.keys() - copy.marks.keys(), place.label(), command, strict=strict)
        if details := copy.differences(found, place):
            message, at = f"{copy.package.title} differs from agent {scope.agent}'s", Position(place.label(copy.name))
            hint = f"run `{command}`; if it finds edits, add --force to discard them"
            yield Problem("installed-differs", message, at, hint, details=details)
    for name in sorted(receipt.entries.keys() - {copy.name for copy in copies}):
        if receipt.of(name, "file") and scan(place.real, name):
            message = f"it is installed, but no longer one of agent {scope.agent}'s"
            yield Problem("not-locked", message, Position(place.label(name)), f"run `{command}`")


def _packages(run: AgentsRun, name: str, forge: str | None, problems: Problems) -> list[Package]:
    composed = running(run, name, forge)
    problems += composed.notes()
    skills = stage_skills(composed.agent, composed.variant, problems)
    problems.raise_errors()
    source = f"agent {composed.agent.target.name}" + (f" on {forge}" if forge else "")
    return [_package(skill, source) for skill in skills]


def _package(skill: StagedSkill, source: str) -> Package:
    origin = "" if is_url(skill.source) else os.path.realpath(skill.source)
    return Package(
        skill.name,
        kind="skill",
        source=source,
        at=skill.at,
        files=skill.files,
        digests={path: file.digest for path, file in skill.files.items()},
        origin=origin,
        inputs=(origin,) if origin else (),
        warnings=skill.warnings,
    )
