"""The rules for a config's values. Loading checks only types."""

import re
from collections.abc import Iterator

from lockfiles.model import FORGES
from resolver.agents.config import BUILT_IN_AGENTS, ORG_KEYS, SETTINGS, Config, ConfigFile, Registration
from resolver.agents.value_rules import MODEL, SLUG, check_form, invalid
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Setting
from resolver.manifest.frontmatter import is_plain_name
from resolver.manifest.urls import url_problem
from resolver.problems import Position, Problem, Problems

RUNTIMES = ("claude", "pi", "codex", "opencode", "dummy", "dummy-playback")

_ROLES = ("triage", "coder", "review", "fix", "retro", "prioritize", "fullsend", "e2e")
_ALIASES = ("opus", "sonnet", "haiku", "fable")


def source_problem(source: Setting[str]) -> Problem | None:
    """Return an error if an agent's source cannot be used. The allow-list is not checked here."""
    if "://" in source.value:
        return url_problem(source.value, "harness", source.at)
    if source.value.startswith("/") or "\\" in source.value or ".." in source.value.split("/"):
        message = f'source "{source.value}" must be a relative path with no backslash or path traversal'
        return Problem("outside-directory", message, source.at, "write the path from .fullsend, with `/`")
    return None


def check_sources(config: Config) -> Problems:
    """Errors for the sources of all entries, disabled ones too."""
    problems, allowed = Problems(), AllowList(entry.value for entry in config.allowed)
    for source in filter(None, (entry.source for entry in config.agents)):
        with problems:
            if problem := source_problem(source):
                problems.append(problem)
            elif "://" in source.value:
                allowed.require(source.value.rpartition("#")[0], source.at)
    return problems


def check_registrations(config: Config) -> list[Problem]:
    """Return every problem in `agents:`."""
    return [*check_agents(config), *check_sources(config)]


def check_agents(config: Config) -> Iterator[Problem]:
    """Warnings about names and settings, in the merged list."""
    seen: set[tuple[str, bool]] = set()
    for entry in config.agents:
        yield from _check_entry(entry)
        key = entry.name.lower(), entry.enabled is not False
        if key in seen:
            yield invalid(f'duplicate agent name (case-insensitive): "{entry.name}"', entry.at, "keep one entry")
        seen.add(key)


def _check_entry(entry: Registration) -> Iterator[Problem]:
    for field in sorted(entry.fields.keys() & {"model", "effort"}):
        yield from check_form(field, entry.fields[field])
    if runtime := entry.fields.get("runtime"):
        yield from _check_choice("runtime", runtime.value, RUNTIMES, runtime.at)
    for persona, model in entry.subagents.items():
        if not is_plain_name(persona):
            yield invalid(f'invalid subagent key "{persona}"', entry.at, "use lower-case words joined by `-`")
        if model is not None and not re.fullmatch(MODEL, model, re.ASCII):
            yield invalid(f'invalid model "{model}" for subagent "{persona}"', entry.at, "name a model, or write null")
    if entry.enabled is False and not entry.get("name"):
        yield invalid("a disabled agent entry must have an explicit name", entry.at, "add name:")
    elif entry.enabled is not False and not entry.source:
        if not (entry.subagents or entry.harnesses or entry.fields.keys() & set(SETTINGS)):
            yield invalid("enabled agent entry must have a source", entry.at, "add source:, or remove the entry")
        elif not entry.name:
            yield invalid("an entry without a source must name the agent it tunes", entry.at, "add name:")
        elif entry.name.lower() not in BUILT_IN_AGENTS:
            message = f'an entry without a source tunes a built-in agent, but "{entry.name}" is not one'
            yield invalid(message, entry.at, f"add source:, or name one of {', '.join(BUILT_IN_AGENTS)}")
    if entry.name and not re.fullmatch(SLUG, entry.name, re.ASCII):
        yield invalid(f'invalid agent name "{entry.name}"', entry.at, "give it a name: of letters, digits, `_` and `-`")


def check_settings(config: Config) -> Problems:
    """Warnings about everything but `agents` and the allow-list, and errors for values of the wrong type."""
    problems = Problems()
    if config.top:
        with problems:
            problems.extend(_check_top(config.top))
    for file in filter(None, (config.base, config.top)):
        with problems:
            file.fields["kill_switch"].flag()
            for alias, model in file.fields["models"].mapping()["aliases"].mapping().items():
                problems.extend(_check_choice("model alias", alias, _ALIASES, model.at))
                if (
                    not re.fullmatch(MODEL, model.text(), re.ASCII)
                    or model.text().lower().rpartition("/")[2] in _ALIASES
                ):
                    problems.append(invalid(f'invalid alias target "{model.text()}"', model.at, "name a model id"))
    return problems


def _check_top(top: ConfigFile) -> Iterator[Problem]:
    fields = top.fields
    if org_key := next((key for key in ORG_KEYS if key in fields), None):
        message = "the config uses the per-org format, which current fullsend has removed"
        yield Problem("deprecated", message, fields[org_key].at, "move to the per-repository format", "warning")
        return
    if fields["version"].text() not in ("", "1"):
        yield invalid(f'unsupported version "{fields["version"].text()}"', fields["version"].at, 'write version: "1"')
    yield from _check_choice("runtime", fields["runtime"].text(), RUNTIMES, fields["runtime"].at)
    roles = fields["roles"].items()
    for index, role in enumerate(roles):
        yield from _check_choice("role", role.text(), _ROLES, role.at)
        if role.text() in (earlier.text() for earlier in roles[:index]):
            yield invalid(f'duplicate role "{role.text()}"', role.at, "list it once")
    provider = fields["inference"].mapping()["provider"]
    yield from _check_choice("inference provider", provider.text(), ("vertex",), provider.at)
    if fields["tracker"].is_mapping and len(fields["tracker"].mapping().keys() & FORGES) > 1:
        yield invalid("tracker names more than one provider", fields["tracker"].at, "keep one")
    for repository in fields["create_issues"].mapping()["allow_targets"].mapping()["repos"].items():
        if not re.fullmatch("[^/]+/[^/]+", repository.text()):
            yield invalid(f'"{repository.text()}" must be owner/name', repository.at, "add the owner")
    for kind in ("comment", "reaction"):
        moments = fields["status_notifications"].mapping()[kind].mapping()
        for moment, extra in (("start", ()), ("completion", ("on_failure",))):
            yield from _check_choice(
                moment, moments[moment].text(), ("enabled", "disabled", *extra), moments[moment].at
            )


def _check_choice(what: str, value: str, choices: tuple[str, ...], at: Position) -> Iterator[Problem]:
    if value and value not in choices:
        yield invalid(f'invalid {what} "{value}"', at, f"use one of {', '.join(choices)}")
