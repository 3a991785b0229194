"""Finding what `install --agent` left in the tools' folders. Most projects have none, and load nothing more."""

import os
from collections.abc import Iterator

from resolver.agents.run import AgentsRun
from resolver.installer.places import InstallScope
from resolver.installer.targets import TARGETS
from resolver.problems import Problem, Problems
from resolver.project import SKILLS_MANIFEST, Project
from resolver.store.receipts import receipts_in


def check_trials(run: AgentsRun, project: Project, *, strict: bool) -> Iterator[Problem]:
    """How each installed agent's skills differ from what a resolved run composes."""
    problems = Problems()
    for user in () if run.problems.failed else (False, True):
        for place in InstallScope.of_agent(project, "", user=user).places(TARGETS):
            owners = {os.path.basename(receipt.owner) for receipt in receipts_in(place.real).values()}
            for agent in sorted(owners - {SKILLS_MANIFEST, ""}):
                from resolver.installer.agent_skills import check_composed

                with problems:
                    problems += check_composed(
                        run, place, InstallScope.of_agent(project, agent, user=user), strict=strict
                    )
    return iter(problems)
