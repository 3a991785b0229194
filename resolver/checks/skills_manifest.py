"""`lint` for a `sendlock.yaml`."""

from resolver.checks.harnesses import check_keys
from resolver.checks.references import check_outer_references
from resolver.checks.skills import check_skill, check_subagent
from resolver.installer.kinds import pack
from resolver.installer.packages import Recipe
from resolver.installer.places import InstallScope
from resolver.outputs.file_trees import fetched_file, read_file
from resolver.outputs.hidden_text import check_files
from resolver.outputs.skill_files import StagedSkill, read_skill
from resolver.problems import Problem, Problems
from resolver.skills.run import SkillsRun
from resolver.skills.sections import Skill


def check_skillset(run: SkillsRun) -> Problems:
    """Lint the skills and subagents of a resolved run."""
    problems = Problems(check_keys(run.manifest.unknown))
    with problems:
        InstallScope.of_manifest(run.workspace.folder, user=False).targets_of(run.manifest)
    refused = {p.at for p in run.problems if p.severity == "error" and p.code != "duplicate-skill"}
    staged: dict[str, tuple[Skill, StagedSkill]] = {}
    for skill in run.skills.values():
        if skill.url in run.contents or (skill.is_local and skill.at not in refused):
            with problems:
                if skill.source.item.kind == "skill":
                    staged[skill.name] = skill, _staged(run, skill)
                    problems += check_skill(staged[skill.name][1])
                elif skill.source.item.kind == "plugin":
                    problems += check_files(pack(Recipe(skill), run.workspace, run.contents).files)
                else:
                    problems += _check_subagent(run, skill)
    skills = {name: skill for name, (skill, _) in staged.items()}
    problems += check_outer_references(run, skills, {name: each.files for name, (_, each) in staged.items()})
    return problems


def _staged(run: SkillsRun, skill: Skill) -> StagedSkill:
    _, patched = read_skill(run.workspace, run.contents, skill.url, skill.at, skill.overrides)
    return StagedSkill(skill.name, str(skill.source), skill.at, *patched)


def _check_subagent(run: SkillsRun, subagent: Skill) -> list[Problem]:
    if subagent.is_local:
        file = read_file(run.workspace, subagent.url, subagent.at)
    else:
        file = fetched_file(subagent.url, run.contents[subagent.url])
    return check_subagent(file)
