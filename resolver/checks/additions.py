"""What `skills add` checks in the skills and subagents that it brings, before anything is written."""

from collections.abc import Iterator, Sequence
from json import JSONDecodeError

from resolver.checks.references import check_outer_references
from resolver.installer.packages import Package
from resolver.jsontext import parse_json
from resolver.outputs.hidden_text import check_files
from resolver.problems import Problem
from resolver.skills.marketplace import PLUGIN_FILE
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
    try:
        manifest = parse_json(skill.files[PLUGIN_FILE].data)
        parts = programs_of(manifest, ()) if isinstance(manifest, dict) else []
    except ValueError as failure:
        # Claude Code reads JSON that is past our limits, so such a file may declare anything.
        parts = [] if isinstance(failure, JSONDecodeError) else [f"hooks, which cannot be read here since {failure},"]
    if parts:
        message = f"{skill.title} is also a plugin, whose {' and '.join(parts)} Claude Code would start"
        hint = f"add it with --plugin, or leave it out of a pack with `--exclude {skill.name}`"
        yield Problem("plugin-parts", message, skill.at, hint)


def _way_round(package: Package) -> str:
    return (
        f"the model reads what a reviewer cannot see; leave it out of a pack with `--exclude {package.name}`, "
        "or if you trust it, list it in sendlock.yaml and run `sendlock install`"
    )
