"""A fullsend agent's skills as packages, to try them in another tool. Nothing in its directory is written."""

import os

from lockfiles.digests import file_digest
from resolver.installing.packages import Package
from resolver.manifest.urls import is_url
from resolver.manifest.workspace import Workspace
from resolver.outputs.staging import StagedSkill, stage_skills
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.request import Request
from resolver.pipeline.running import running
from resolver.pipeline.stages import require_current, resolve_all
from resolver.problems import Problems
from resolver.project import Project
from resolver.sources.origins import Origins
from resolver.sources.trust import FROZEN, LOCKED


def composed_packages(
    project: Project, name: str, forge: str | None, *, frozen: bool
) -> tuple[list[Package], Problems]:
    """With the warnings about them. Raises SendlockError."""
    workspace = Workspace(project.require_fullsend_dir())
    with Origins(project) as origins:
        run = AgentsRun(workspace, origins, FROZEN if frozen else LOCKED, Request((name,)))
        resolve_all([run])
        if frozen:
            require_current([run])
    composed = running(run, name, forge)
    problems = Problems([*origins.warnings, *composed.notes()])
    skills = stage_skills(composed.agent, composed.variant, problems)
    problems.raise_errors()
    return [_package(skill, composed.agent.target.name) for skill in skills], problems


def _package(skill: StagedSkill, agent: str) -> Package:
    origin = "" if is_url(skill.source) else os.path.realpath(skill.source)
    return Package(
        skill.name,
        is_skill=True,
        source=f"agent {agent}",
        at=skill.at,
        files=skill.files,
        digests={path: file_digest(file.data) for path, file in skill.files.items()},
        origin=origin,
        inputs=(origin,) if origin else (),
        warnings=skill.warnings,
    )
