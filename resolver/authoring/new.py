"""`agent new`: generate the files of an agent that runs from templates, check them, and register the agent."""

import os
import re
import stat
from typing import NamedTuple

from lockfiles import fullsend, native
from lockfiles.model import Lock
from resolver.agents.config import BASE_FILE, BUILT_IN_AGENTS, TOP_FILE
from resolver.agents.config_edits import AGENTS, extend
from resolver.authoring.blueprint import ROLES, Blueprint, draw_up, read_spec
from resolver.authoring.draft import Draft, drafting
from resolver.authoring.entries import require_free_name
from resolver.checks.lint import agent_findings
from resolver.files import shown
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, error
from resolver.project import PathArgument, Project
from resolver.request import LockReport, Request
from resolver.sources.trust import LOCKED
from resolver.transaction import Transaction
from resolver.yamltext.spelling import inline, led_by, quoted

_TEMPLATES = os.path.join(os.path.dirname(__file__), "templates")


class GeneratedFile(NamedTuple):
    path: str
    """The path from the `.fullsend` directory."""
    text: str
    is_shared: bool = False
    """Whether all agents use it, so that it is never overwritten."""
    is_kept: bool = False
    """Whether it was there already, and stays as it is."""


class NewAgent(NamedTuple):
    name: str
    files: tuple[GeneratedFile, ...]
    start: str
    """What someone does to start it in CI."""
    lock: LockReport | None
    """None if there was no lock to keep in step."""
    warnings: tuple[Problem, ...]


def agent_new(
    project: Project,
    name: str | None = None,
    *,
    spec: PathArgument | None = None,
    role: str | None = None,
    description: str | None = None,
    on: str | None = None,
    trigger: str | None = None,
    model: str | None = None,
    effort: str | None = None,
    runtime: str | None = None,
    slug: str | None = None,
    image: str | None = None,
    timeout_minutes: int | None = None,
    validation_loop: bool | None = None,
    register: bool = True,
    force: bool = False,
    dry_run: bool = False,
) -> NewAgent:
    """Give a `name` or a `spec` file, whose keys the other options override. After SendlockError nothing is written."""
    if (name is None) == (spec is None):
        raise error("usage", "give either a name or a spec file", hint="see `sendlock agent new --help`")
    if on is not None and trigger is not None:
        raise error("usage", "--on and --trigger are mutually exclusive", hint="pass one of them")
    options = {"name": name, "role": role, "description": description, "on": on, "trigger": trigger}
    options |= {"model": model, "effort": effort, "runtime": runtime, "slug": slug, "image": image}
    numbers = {"timeout_minutes": timeout_minutes, "validation_loop": validation_loop}
    with drafting(project) as draft:
        given = {} if spec is None else read_spec(os.fspath(spec))
        blueprint = draw_up(given, {**options, **numbers}, draft.workspace.folder, draft.warnings)
        if register:
            _register(draft, blueprint.name, blueprint.runtime)
        elif blueprint.runtime:
            hint = f"once it is registered, run `sendlock agent set {blueprint.name} --runtime {blueprint.runtime}`"
            draft.warnings.append(Problem("not-recorded", "only the config can hold a runtime", None, hint, "warning"))
        _require_no_namesake(draft.workspace, blueprint.name)
        files = _place(draft.workspace, scaffold(blueprint), force)
        draft.files = {file.path: file.text.encode() for file in files if not file.is_kept}
        _validate(draft, blueprint.name)
        lock = None if dry_run else _write(draft)
    return NewAgent(blueprint.name, files, blueprint.trigger.action, lock, tuple(draft.warnings))


def scaffold(blueprint: Blueprint) -> list[GeneratedFile]:
    name, providers = blueprint.name, ROLES[blueprint.role].providers
    provider_files = {provider: f"providers/{provider}.yaml" for provider in providers}
    profiles = [f"profiles/fullsend-{provider}.yaml" for provider in providers]
    # Only the name goes in as it is, since it can hold no character that means anything to YAML, JSON or a shell.
    fields = {key: inline(getattr(blueprint, key)) for key in ("role", "slug", "image", "model", "effort")} | {
        "name": name,
        "quoted_name": inline(name),
        "variable": _variable(name),
        "description": inline(blueprint.description.strip()),
        "timeout_minutes": str(blueprint.timeout_minutes),
        "providers": "\n".join(f"  - {path}" for path in provider_files.values()),
        "profiles": "\n".join(f"    - {path}" for path in profiles),
        "validation_loop": _fill("validation-loop.yaml", name=name) if blueprint.validation_loop else "",
        "trigger": _literal(blueprint.trigger.expression),
    }
    own = {
        f"harness/{name}.yaml": "harness.yaml",
        f"agents/{name}.md": "prompt.md",
        f"schemas/{name}-result.schema.json": "result.schema.json",
        f"scripts/post-{name}.sh": "scripts/post.sh",
    }
    shared = {"policies/base.yaml": _fill("policies/base.yaml")}
    for provider, path in provider_files.items():
        shared[path] = _fill("providers/provider.yaml", provider=provider, variable=_variable(provider))
    for path in [*profiles, *(["scripts/validate-output-schema.sh"] if blueprint.validation_loop else [])]:
        shared[path] = _fill(path)
    return [
        *(GeneratedFile(path, _fill(template, **fields)) for path, template in own.items()),
        *(GeneratedFile(path, text, is_shared=True) for path, text in shared.items()),
    ]


def _fill(template: str, **fields: str) -> str:
    """Fill the template in one pass, so that a `{{field}}` inside a value stays text."""
    with open(os.path.join(_TEMPLATES, template), encoding="utf-8") as file:
        return re.sub(r"\{\{(\w+)\}\}", lambda found: fields[found[1]], file.read())


def _variable(name: str) -> str:
    return name.upper().replace("-", "_")


def _literal(text: str) -> str:
    """A top-level value as a `|` block, if one can hold it."""
    lines = text.split("\n")
    return "\n".join(["|", *led_by("  ", lines)]) if all(map(str.isprintable, lines)) else quoted(text)


def _register(draft: Draft, name: str, runtime: str) -> None:
    require_free_name(draft.config, name)
    entry = {"name": name, "source": f"harness/{name}.yaml"}
    extend(draft.editor, AGENTS, entry | ({"runtime": runtime} if runtime else {}))
    if name.lower() in BUILT_IN_AGENTS:
        message, hint = f"{name} takes the place of the built-in agent", "choose another name to have both"
        draft.warnings.append(Problem("replaces-built-in", message, hint=hint, severity="warning"))


def _require_no_namesake(workspace: Workspace, name: str) -> None:
    """Names are compared without case, and `.yml` is a harness too, so the new file would hide such a one."""
    for file in workspace.names("harness"):
        if file != f"{name}.yaml" and file.lower() in (f"{name.lower()}.yaml", f"{name.lower()}.yml"):
            at = Position(workspace.label(f"harness/{file}"))
            raise error("files-exist", "this harness has the same name", at, hint="choose another, or rename the file")


def _place(workspace: Workspace, files: list[GeneratedFile], force: bool) -> tuple[GeneratedFile, ...]:
    """Mark the shared files that are there already, and refuse to write over or through anything else."""
    problems = Problems()
    folders = sorted({os.path.dirname(workspace.path(file.path)) for file in files})
    places = {
        **dict.fromkeys([workspace.folder, *folders], "folder"),
        **{workspace.path(f.path): "file" for f in files},
    }
    for path, kind in places.items():
        is_right = stat.S_ISDIR if kind == "folder" else stat.S_ISREG
        if os.path.lexists(path) and not is_right(os.lstat(path).st_mode):
            message = f"it is {'a symlink, ' * os.path.islink(path)}not a regular {kind}"
            problems.append(Problem("unsafe-path", message, Position(shown(path)), f"replace it with a real {kind}"))
    problems.raise_errors()
    present = [file for file in files if workspace.read(file.path) is not None]
    taken = [file.path for file in present if not file.is_shared]
    if not force and taken:
        hint = "choose another name, or pass --force to overwrite them"
        raise SendlockError(
            Problem("files-exist", "these files already exist:", hint=hint, details=tuple(map(workspace.label, taken)))
        )
    return tuple(file._replace(is_kept=file.is_shared and file in present) for file in files)


def _validate(draft: Draft, name: str) -> None:
    """Lint the agent with the shared files that are there, but apart from the other agents and their locks."""
    draft.check()
    blanks = {
        TOP_FILE: "{}",
        BASE_FILE: "{}",
        native.FILE_NAME: native.dumps(Lock()),
        fullsend.FILE_NAME: fullsend.join({}),
    }
    edits = draft.edits() | {draft.workspace.path(file): text.encode() for file, text in blanks.items()}
    run = draft.context.open_agents(LOCKED, Request((name,)), edits)
    Problems(problem for problem in agent_findings(run) if problem.severity == "error").raise_errors()


def _write(draft: Draft) -> LockReport | None:
    # The new agent has nothing remote, but a harness that it overwrites may have had.
    paths = [draft.workspace.path(name) for name in draft.files]
    transaction = Transaction()
    for path in paths:
        if path.endswith(".sh"):
            transaction.set_mode(os.path.realpath(path), 0o755)
    return draft.commit(affects_lock=any(map(os.path.exists, paths)), transaction=transaction)
