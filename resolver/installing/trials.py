"""Finding what `install --agent` left in the tools' folders. Most projects have none, and load nothing more."""

import os
from collections.abc import Iterator

from resolver.installing.places import Scope
from resolver.installing.targets import TARGETS
from resolver.pipeline.agents import AgentsRun
from resolver.problems import Problem, Problems
from resolver.project import SKILLS_MANIFEST, Project
from resolver.store.receipts import receipts_in


def check_trials(run: AgentsRun, project: Project) -> Iterator[Problem]:
    """How each installed agent's skills differ from what a resolved run composes."""
    problems = Problems()
    for user in () if run.problems.failed else (False, True):
        nobody = Scope.of_agent(project, "", user=user)
        for place in nobody.places(TARGETS):
            for receipt in receipts_in(place.real).values():
                folder, agent = os.path.split(os.path.normpath(os.path.join(place.real, receipt.owner)))
                if folder == os.path.dirname(nobody.owner) and agent != SKILLS_MANIFEST:
                    from resolver.installing.composed import check_composed

                    with problems:
                        problems += check_composed(run, place, receipt, Scope.of_agent(project, agent, user=user))
    return iter(problems)
