"""What `update` would do. `outdated` reports this same plan, so the two never disagree."""

from collections.abc import Sequence
from typing import NamedTuple

from resolver.pins.inventory import Inventory, refuse_empty
from resolver.pins.rewriting import Rewrite
from resolver.pins.status import PinStatus
from resolver.pins.survey import survey
from resolver.pipeline.run import Run
from resolver.problems import Problems
from resolver.project import Project
from resolver.sources.origins import Origins


class Plan(NamedTuple):
    inventory: Inventory
    pins: list[PinStatus]
    problems: Problems
    rewrites: list[Rewrite]
    """For the `.fullsend` directory."""
    skills_edits: dict[str, bytes]
    skills_run: Run | None
    """`sendlock.yaml` as resolved with its edits, unless its lock is to stay."""


def make_plan(
    project: Project, origins: Origins, names: Sequence[str], repository: str | None, to: str | None = None
) -> Plan:
    refuse_empty(repo=repository, to=to)
    inventory = Inventory(project, names)
    if repository:
        inventory.keep_repository(repository)
    elif to:
        inventory.keep_one_repository()
    plan = Plan(inventory, [], Problems(inventory.notes()), [], {}, None)
    if agents := inventory.agents:
        found = survey(agents.workspace, origins, agents.allowed, inventory.urls, to)
        plan.pins.extend(found.pins)
        plan.problems.extend(found.problems)
        plan.rewrites.extend(found.rewrites)
    if inventory.skills and (inventory.entries or inventory.overrides):
        from resolver.pins.skills import SkillsPlan

        skills = SkillsPlan(project, inventory.skills, origins, inventory.skills_lock)
        skills.make(inventory.entries, inventory.overrides, to)
        plan.pins.extend(skills.pins)
        plan.problems.extend(skills.problems)
        plan = plan._replace(skills_edits=skills.edits, skills_run=skills.run)
    plan.pins.sort(key=lambda pin: (pin.repository, pin.path, pin.at))
    return plan
