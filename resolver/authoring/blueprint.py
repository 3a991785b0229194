"""The blueprint of `agent new`: its options laid over a spec file, with the roles and trigger presets."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from resolver.agents.conditions import check_trigger
from resolver.agents.value_rules import SLUG, check_form
from resolver.authoring.entries import require_valid_name
from resolver.manifest.entries import Origin, Setting
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, Problems, SendlockError, did_you_mean, error
from resolver.sources.programs import output_of
from resolver.yamltext.fields import Field

_IMAGES = "ghcr.io/fullsend-ai/fullsend"
_SANDBOX_IMAGE = f"{_IMAGES}-sandbox@sha256:eaf365ad038d762954d8fd5f41618cd6766a8a6a6f76d944aaf160819666734d"
_CODE_IMAGE = f"{_IMAGES}-code@sha256:de3ecbd7719a1927c983142ada96475f3314d2505d0f258bcf19c31411856eb6"


_STEP, _ENTITY, _PROPOSAL = "event.transition", "event.entity", "event.state.change_proposal"
_PRESETS = {
    "command[:/COMMAND]": "a slash command on an issue, or on a pull request that is not from a fork",
    "label[:LABEL]": "the label is added",
    "issue-opened": "an issue is opened",
    "pr-opened": "a pull request that is not from a fork is opened, updated or marked ready",
}


_DEFAULT_ROLE = "triage"
_RUNTIMES = ("claude", "pi", "codex")
_TEXTS = ("name", "role", "description", "on", "trigger", "model", "effort", "runtime", "slug", "image")
_SPEC_KEYS = dict.fromkeys(_TEXTS, Field.text) | {"timeout_minutes": Field.number, "validation_loop": Field.flag}

Given = dict[str, Setting[Any]]


class Role(NamedTuple):
    permissions: str
    providers: tuple[str, ...] = ("vertex-ai", "github-ro")
    image: str = _SANDBOX_IMAGE


ROLES = {
    "triage": Role("contents:read, issues:write, metadata:read"),
    "review": Role("contents:read, pull_requests:write, issues:write, checks:read, metadata:read", image=_CODE_IMAGE),
    "coder": Role(
        "contents:write, packages:read, pull_requests:write, issues:write, checks:read, metadata:read",
        ("vertex-ai", "github"),
        _CODE_IMAGE,
    ),
    "retro": Role(
        "actions:read, contents:read, pull_requests:write, issues:write, metadata:read",
        ("vertex-ai", "github-ro", "github-artifacts"),
    ),
    "prioritize": Role("contents:read, issues:write, organization_projects:write, metadata:read"),
}


class Trigger(NamedTuple):
    expression: str
    action: str
    """What someone does to start the agent."""


class Blueprint(NamedTuple):
    name: str
    trigger: Trigger
    description: str
    slug: str
    image: str
    role: str = _DEFAULT_ROLE
    model: str = "opus"
    effort: str = "high"
    runtime: str = ""
    timeout_minutes: int = 15
    validation_loop: bool = False


def require_role(name: str, at: Position | None) -> None:
    if name not in ROLES:
        table = tuple(f"{known:<12}{role.permissions}" for known, role in ROLES.items())
        hint = "pick the role whose permissions fit; any other needs a mint of your own"
        raise SendlockError(Problem("unknown-role", f'unknown role "{name}"', at, hint, details=table))


def expand_preset(written: str, agent: str, at: Position | None) -> Trigger:
    preset, _, argument = (part.strip(" ") for part in written.partition(":"))
    if not argument.isprintable() or set(argument) & set("\"'\\"):
        message = f"the argument of {preset} cannot hold quotes, backslashes, tabs or line breaks"
        raise error("invalid-trigger", message, at, hint="write the expression yourself, with --trigger")
    if preset == "command":
        command = "/" + (argument or f"fs-{agent}").removeprefix("/")
        if " " in command or command == "/":
            raise error("invalid-trigger", f'"{command}" is no slash command', at, hint="write one word after the `/`")
        action = f"comment `{command}` on an issue or pull request"
        clauses = [
            f'{_STEP}.kind == "comment_added"',
            f'{_ENTITY}.kind == "work_item"',
            f"has({_STEP}.comment.command)",
            f'{_STEP}.comment.command == "{command}"',
            f"(!has({_PROPOSAL}) || !{_PROPOSAL}.is_fork)",
        ]
    elif preset == "label":
        action = f"add the label `{(label := argument or agent)}`"
        clauses = [
            f'{_STEP}.kind == "label_changed"',
            f'{_STEP}.label.name == "{label}"',
            f'{_STEP}.label.action == "added"',
        ]
    elif preset not in ("issue-opened", "pr-opened"):
        table = tuple(f"{name:<20}{event}" for name, event in _PRESETS.items())
        hint = "use one of these, or pass CEL with --trigger"
        raise SendlockError(Problem("unknown-preset", f'unknown --on preset "{written}"', at, hint, details=table))
    elif argument:
        raise error("invalid-trigger", f"the preset {preset} takes no argument", at, hint=f"write {preset} alone")
    elif preset == "issue-opened":
        action, clauses = "open an issue", [f'{_ENTITY}.kind == "work_item"', f'{_STEP}.kind == "opened"']
    else:
        kinds = " || ".join(f'{_STEP}.kind == "{kind}"' for kind in ("opened", "synchronized", "marked_ready"))
        action = "open a pull request"
        clauses = [f'{_ENTITY}.kind == "change_proposal"', f"({kinds})", f"!{_PROPOSAL}.is_fork"]
    return Trigger("\n&& ".join(clauses), action)


def read_spec(path: str) -> Given:
    data = Workspace(os.getcwd()).read(path)
    if data is None:
        raise error("not-found", "there is no such spec file", Position(path), hint="give its path from here")
    fields = Field.parse(data, path, single=True).mapping()
    problems, given = Problems(), Given()
    for key, field in fields.items():
        with problems:
            if key not in (*_SPEC_KEYS, "version"):
                hint = did_you_mean(key, _SPEC_KEYS, f"the keys are version, {', '.join(_SPEC_KEYS)}")
                raise error("unknown-key", f'unknown key "{key}"', field.at, hint=hint)
            if key != "version" and field and (value := _SPEC_KEYS[key](field)) != "":
                given[key] = Setting(value, field.at, Origin(path))
    if fields["version"].plain(typed=False) != "1":
        problems.append(Problem("invalid-spec", "the version must be 1", fields["version"].at, 'write version: "1"'))
    if not fields["name"].plain(typed=False):
        problems.append(Problem("invalid-spec", "a name is required", fields["name"].at, "add name:"))
    if {"on", "trigger"} <= given.keys():
        problems.append(Problem("invalid-spec", "on and trigger exclude each other", given["on"].at, "keep one"))
    problems.raise_errors()
    return given


def draw_up(spec: Given, options: Mapping[str, object], folder: str, problems: Problems) -> Blueprint:
    """Lay the options that are not None over the spec. Warnings are added to `problems`, and errors are raised."""
    given = {
        key: Setting(value, Position(_flag(key)), Origin("")) for key, value in options.items() if value is not None
    }
    overridden = {"on", "trigger"} if given.keys() & {"on", "trigger"} else set()
    merged: Given = {key: spec[key] for key in spec.keys() - overridden} | given
    name = merged["name"].value
    require_valid_name(name, spec["name"].at if spec else None)
    with problems:
        trigger = _trigger(merged, name, problems)
    merged.pop("trigger", None)
    values = {key: setting.value for key, setting in merged.items() if key in Blueprint._fields and setting.value != ""}
    for key in sorted(values):
        with problems:
            _check(key, merged[key])
    problems.raise_errors()
    defaults: dict[str, Any] = {
        "trigger": trigger,
        "description": f"Custom {name} agent.",
        "slug": values.get("slug") or f"{_owner(folder, problems)}-{name}",
        "image": ROLES[values.get("role", _DEFAULT_ROLE)].image,
    }
    blueprint = Blueprint(**defaults | values)
    if blueprint.runtime == "codex" and "model" not in values:
        message = f"codex takes only OpenAI models, and the default is {blueprint.model}"
        hint = f"run `sendlock agent set {name} --model ID`, and give the harness a provider for OpenAI"
        problems.append(Problem("invalid-value", message, hint=hint, severity="warning"))
    return blueprint


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _trigger(given: Given, name: str, problems: Problems) -> Trigger:
    written = given.get("trigger") or given.get("on")
    if written is None:
        return expand_preset("command", name, None)
    if not written.value.strip():
        hint = "an agent without a trigger is never started"
        raise error("invalid-trigger", "a trigger is required: pass --on with a preset, or --trigger", hint=hint)
    if "on" in given:
        return expand_preset(written.value, name, written.at)
    if problem := check_trigger(written.value, written.at, lead="trigger does not compile"):
        problems.append(problem)
    return Trigger(written.value.strip(), "cause an event that the trigger matches")


def _check(key: str, setting: Setting[Any]) -> None:
    value, at = setting.value, setting.at
    if key == "role":
        require_role(value, at)
    elif key == "runtime" and value not in _RUNTIMES:
        raise error("invalid-value", f'invalid runtime "{value}"', at, hint=f"use one of {', '.join(_RUNTIMES)}")
    elif key == "image" and not re.fullmatch("[!-~]+", value):
        raise error("invalid-value", f'invalid image "{value}"', at, hint="write REGISTRY/NAME@sha256:DIGEST")
    elif key == "description" and re.search("[\ud800-\udfff]", value):
        raise error("invalid-value", "the description is not UTF-8", at, hint="set your terminal to UTF-8")
    elif key in ("model", "effort", "slug", "timeout_minutes"):
        Problems(problem._replace(severity="error") for problem in check_form(key, setting)).raise_errors()


def _owner(folder: str, problems: Problems) -> str:
    """The account or top-level group of the enclosing repository's `origin`."""
    remote = output_of("git", "-C", folder, "config", "--get", "remote.origin.url", env={"GIT_DIR": None})
    if found := re.match(rf"(?:\w+://[^/]+/|[^/:]+:/?)({SLUG})/.", remote, re.ASCII):
        return found[1]
    message = 'the slug starts with "fullsend", since no origin remote names an owner'
    problems.append(Problem("no-owner", message, hint="set slug: in the harness, or pass --slug", severity="warning"))
    return "fullsend"
