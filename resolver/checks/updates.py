"""What `update` checks in the new versions of skills, subagents and plugins, before anything is written."""

from collections.abc import Iterator
from contextlib import suppress

from resolver.installer.kinds import pack
from resolver.installer.packages import recipes_of
from resolver.outputs.hidden_text import check_files
from resolver.problems import Problem, SendlockError
from resolver.skills.run import SkillsRun


def check_updates(run: SkillsRun) -> Iterator[Problem]:
    """Yield an error for the hidden characters that `skills add` would refuse, in each skill whose bytes are new."""
    known = {resource.sha256 for resource in run.before.resources().values()}
    for recipe in recipes_of(run.skills.values()):
        skill = recipe.skill
        if skill.is_local or run.contents[skill.url].digest in known:
            continue
        hint = (
            f"the model reads what a reviewer cannot see; keep {skill.name} as it is by naming the others to update, "
            "or if you trust it, give the new version in sendlock.yaml or move its branch with `sendlock lock --update`"
        )
        # What cannot be packed cannot be installed, and `install` says why.
        with suppress(SendlockError):
            found = check_files(pack(recipe, run.workspace, run.contents).files)
            yield from (problem._replace(hint=hint) for problem in found if problem.severity == "error")
