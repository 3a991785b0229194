"""The files that shape a sandbox: its policy, and OpenShell's profiles and providers."""

from collections.abc import Iterator
from typing import Any

from resolver.access.documents import as_list, as_text, options_of, settings, without
from resolver.access.facts import Fact, Topic
from resolver.access.variables import variable

_LEVELS = {"read-only": 1, "read-write": 2, "full": 3}
_PATH_LEVELS = {"read_only": "read-only", "read_write": "read-write"}
_DESCRIPTIVE = ("name", "display_name", "description", "category")


def policy_facts(policy: Any) -> Iterator[Fact]:
    yield Fact(Topic.LIMIT, "a sandbox policy", effect="restricts")
    if not isinstance(policy, dict):
        yield from settings("policy", policy)
        return
    for key, value in without(policy, ["version"]).items():
        if key == "network_policies" and isinstance(value, dict):
            for name, rule in value.items():
                yield from _rule_facts(f"{key}.{name}", rule)
        elif key == "filesystem_policy" and isinstance(value, dict):
            yield from _filesystem_facts(value)
        else:
            yield from settings(key, value)


def profile_facts(profile: Any) -> Iterator[Fact]:
    if isinstance(profile, dict) and "id" in profile:
        yield Fact(Topic.PROVIDER, name := f"profile {as_text(profile['id'])}")
        yield from _rule_facts(name, without(profile, ["id"]))
    else:
        yield from _rule_facts("profile", profile)


def provider_facts(provider: Any) -> Iterator[Fact]:
    if not isinstance(provider, dict):
        yield from settings("provider", provider)
        return
    name, rest = as_text(provider.get("name", "")), without(provider, [*_DESCRIPTIVE, "type"])
    yield Fact(Topic.PROVIDER, name, as_text(provider.get("type", "")))
    if isinstance(rest.get("credentials"), dict):
        yield from (variable(key, as_text(value), f"provider {name}") for key, value in rest.pop("credentials").items())
    if rest:
        yield from settings(f"provider {name}", rest)


def _filesystem_facts(policy: dict[str, Any]) -> Iterator[Fact]:
    for key, level in _PATH_LEVELS.items():
        for path in as_list(policy.get(key)):
            yield Fact(Topic.SANDBOX_PATH, as_text(path), level, rank=_LEVELS[level])
            yield Fact(Topic.LIMIT, "a list of sandbox paths", effect="restricts")
    if rest := without(policy, _PATH_LEVELS):
        yield from settings("filesystem_policy", rest)


def _rule_facts(name: str, rule: Any) -> Iterator[Fact]:
    """Yield a fact for each pair of a program and an endpoint, so that regrouping the rules changes nothing."""
    if not isinstance(rule, dict):
        yield from settings(name, rule)
        return
    programs = [_program(each) for each in as_list(rule.get("binaries"))] or ["any program"]
    for endpoint in as_list(rule.get("endpoints")):
        address, level, options = _endpoint(endpoint if isinstance(endpoint, dict) else {"host": endpoint})
        for program in programs:
            yield Fact(Topic.NETWORK, address, level, via=program, rank=_LEVELS.get(level, 0), options=options)
    if rest := without(rule, ["binaries", "endpoints", *_DESCRIPTIVE]):
        yield from settings(name, rest)


def _program(binary: Any) -> str:
    return as_text(binary["path"] if isinstance(binary, dict) and binary.keys() == {"path"} else binary)


def _endpoint(endpoint: dict[str, Any]) -> tuple[str, str, str]:
    """Return the address, the level of access, and the options that differ from an enforced REST endpoint's."""
    port = as_text(endpoint.get("port", "443"))
    address = as_text(endpoint.get("host", "*")) + ("" if port == "443" else f":{port}")
    usual = {"protocol": "rest", "enforcement": "enforce"}
    options = dict.fromkeys(usual, "not set") | without(endpoint, ["host", "port", "path", "access"])
    unusual = {key: value for key, value in options.items() if key not in usual or value != usual[key]}
    level = endpoint.get("access", "by its rules" if "rules" in endpoint else "full")
    return address + as_text(endpoint.get("path", "")), as_text(level), options_of(unusual)
