"""What `skills add` checks in the skills and subagents that it brings, before anything is written."""

from collections.abc import Iterator, Sequence

from resolver.checks.hidden_text import check_files
from resolver.checks.references import check_outer_references
from resolver.installer.packages import Package
from resolver.problems import Problem
from resolver.skills.marketplace import PLUGIN_FILE, json_object
from resolver.skills.plugin_definition import programs_of
from resolver.skills.run import SkillsRun


def check_additions(run: SkillsRun, brought: Sequence[Package], packages: Sequence[Package]) -> Iterator[Problem]:
    """Yield an error for hidden characters, and a warning for what a skill refers to and will not find."""
    skills = {str(item): skill for item, skill in run.skills.items()}
    for package in brought:
        for problem in check_files(package.files):
            hint = _way_round(package) if problem.severity == "error" else "it hides no text; its authors can delete it"
            yield problem if skills[package.source].is_local else problem._replace(hint=hint)
        if package.kind == "skill" and not package.origin and PLUGIN_FILE in package.files:
            yield from _undeclared_plugin(package)
    checked = {package.name: skills[package.source] for package in brought if package.kind == "skill"}
    installed = {package.name: package.files for package in packages if package.kind == "skill"}
    yield from (each for each in check_outer_references(run, checked, installed) if each.code != "dead-link")


def _undeclared_plugin(skill: Package) -> Iterator[Problem]:
    if parts := programs_of(json_object(skill.files[PLUGIN_FILE].data), ()):
        message = f"{skill.title} is also a plugin, whose {' and '.join(parts)} Claude Code would start"
        hint = f"add it with --plugin, or leave it out of a pack with `--exclude {skill.name}`"
        yield Problem("plugin-parts", message, skill.at, hint)


def _way_round(package: Package) -> str:
    return (
        f"the model reads what a reviewer cannot see; leave it out of a pack with `--exclude {package.name}`, "
        "or if you trust it, list it in sendlock.yaml and run `sendlock install`"
    )
