"""The rules for a harness that have no bearing on what is fetched. They warn in `lock` and fail in `lint`."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from resolver.agents.harness import Block, HostFile, Layer, Plugin
from resolver.agents.rules import NAME, is_provider_file
from resolver.manifest.entries import Setting
from resolver.manifest.urls import is_url, last_segment
from resolver.problems import Position, Problem

INVALID_VALUE = "invalid-value"

EFFORTS = ("low", "medium", "high", "xhigh", "max")
MODEL = r"[\w.@-]+(/[\w.@-]+)*"
SLUG = r"[A-Za-z0-9][\w-]*"

_FORMS = {
    "role": (r"(?!.*--)[a-z][a-z0-9_-]*", "lower-case letters, digits, `_` and single `-`, starting with a letter"),
    "slug": (SLUG, "letters, digits, `_` and `-`"),
    "model": (MODEL, "letters, digits and `_.@-`, with single `/` between parts"),
    "effort": ("|".join(EFFORTS), f"one of {', '.join(EFFORTS)}"),
    "validation_loop.feedback_mode": ("none|append", "none or append"),
    "timeout_minutes": (r"\d{1,9}", "a number that is not negative, of at most 9 digits"),
    "sandbox_timeout_seconds": (r"[3-9]\d|[1-5]\d\d|600", "a number from 30 to 600"),
}
_SECURITY_CHOICES = {
    "fail_mode": ("closed", "open"),
    "host_scanners.llm_guard.match_type": ("sentence", "full"),
    "sandbox_hooks.tirith.fail_on": ("critical", "high", "medium"),
    "escalation.on_critical": ("halt", "review"),
}
_STAGES = ("pre_script", "runtime", "post_script", "default")
_RESERVED_DEST = (
    r"/sandbox/(workspace/(\.env|bin/(claude|codex|pi|opencode|fullsend|fullsend-check-output))"
    r"|(claude-config|codex-config|pi-config|\.venv|go/bin|workspace/\.fullsend|workspace/\.security)(/.*)?)"
)
_RESERVED_PLUGIN_ENV = (
    r"PATH|HOME|TMPDIR|ENV|BASH_ENV|SHELL|IFS|CDPATH|PROMPT_COMMAND|HOSTALIASES|OPENSSL_CONF|SSLKEYLOGFILE"
    r"|(REQUESTS|CURL)_CA_BUNDLE|JAVA_TOOL_OPTIONS|RUBYOPT|PERL5OPT|GOPROXY|GOFLAGS|CLOUD_ML_REGION|PYTHON.*"
    r"|(LD|DYLD|NODE|SSL|JITI|PI|FULLSEND|TIRITH|GOOGLE|GCLOUD|CLOUDSDK|GIT|ANTHROPIC|XAI|OPENAI|AZURE|AWS)_.*"
    r"|.*_(PROXY|API_KEY|TOKEN)|.*_SECRET.*"
)


def invalid(message: str, at: Position, hint: str) -> Problem:
    return Problem(INVALID_VALUE, message, at, hint, "warning")


def check_form(field: str, setting: Setting[Any]) -> Iterator[Problem]:
    pattern, form = _FORMS[field]
    if not re.fullmatch(pattern, str(setting.value), re.ASCII):
        yield invalid(f'invalid {field} "{setting.value}"', setting.at, f"write {form}")


def check_values(block: Block) -> Iterator[Problem]:
    for field, setting in block.values.items():
        if field in _FORMS:
            yield from check_form(field, setting)
    agent = block.values.get("agent")
    if (
        agent
        and not is_url(agent.value)
        and not re.fullmatch(NAME, name := last_segment(agent.value).removesuffix(".md"))
    ):
        yield invalid(f'agent name "{name}" contains invalid characters', agent.at, "use letters, digits, `_` and `-`")
    if security := block.values.get("security"):
        yield from _check_security(security)
    for stage, level in block.maps.get("privilege_levels", {}).items():
        if stage not in _STAGES or not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", level.value):
            hint = f"the keys are {', '.join(_STAGES)}, and a level is a short lower-case name"
            yield invalid(f'invalid privilege level {stage}: "{level.value}"', level.at, hint)
    for provider in block.providers:
        if not is_provider_file(provider.value) and not re.fullmatch(NAME, provider.value):
            yield invalid(
                f'provider name "{provider.value}" contains invalid characters',
                provider.at,
                "use a bare name or a path",
            )
    for profile in block.profiles:
        if not is_url(profile.value) and not re.fullmatch(r"/.*|.*\.ya?ml", profile.value, re.IGNORECASE):
            yield invalid(f'profile "{profile.value}" must have a .yaml or .yml extension', profile.at, "name the file")
    yield from filter(None, map(_dest_problem, block.host_files))
    names: dict[str, str] = {}
    for plugin in block.plugins:
        yield from _check_plugin(plugin, names)


def check_own_values(own: Layer) -> Iterator[Problem]:
    switch, limit = own.own.get("allow_runtime_fetch"), own.own.get("max_runtime_fetches")
    if switch and switch.value and not own.allowed:
        message = "allow_runtime_fetch requires a non-empty allowed_remote_resources"
        yield invalid(message, switch.at, "list the prefixes in this harness")
    if limit and not (switch and switch.value and 1 <= limit.value <= 1000):
        message = "max_runtime_fetches requires allow_runtime_fetch, and must be from 1 to 1000"
        yield invalid(message, limit.at, "set both, or neither")


def _check_security(security: Setting[Any]) -> Iterator[Problem]:
    def member(path: str) -> Any:
        value = security.value
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    for path, choices in _SECURITY_CHOICES.items():
        if member(path) not in (None, "", *choices):
            yield invalid(f'invalid security.{path} "{member(path)}"', security.at, f"use {' or '.join(choices)}")
    threshold = member("host_scanners.llm_guard.threshold")
    if threshold is not None and not (type(threshold) in (int, float) and 0 <= threshold <= 1):
        yield invalid(f'invalid security.host_scanners.llm_guard.threshold "{threshold}"', security.at, "use 0 to 1")


def _dest_problem(file: HostFile) -> Problem | None:
    dest, at = file.dest.value, file.dest.at
    tidy = posixpath.normpath("/" + dest.lstrip("/"))
    if not dest:
        return invalid("dest is required", at, "say where the file goes in the sandbox")
    if not dest.startswith("/") or ".." in dest.split("/") or not tidy.startswith(("/sandbox/", "/tmp/")):
        return invalid(f'dest "{dest}" must be an absolute path below /sandbox/ or /tmp/', at, "write it without `..`")
    if re.fullmatch(_RESERVED_DEST, tidy):
        return invalid(f'dest "{dest}" is reserved for the runner', at, "choose another path, such as one in /tmp/")
    return None


def _check_plugin(plugin: Plugin, names: dict[str, str]) -> Iterator[Problem]:
    path, at = plugin.path.value, plugin.path.at
    name = last_segment(path)
    if not is_url(path) and (
        re.match("npm:|git:|ssh:", path) or ".." in path.split("/") or not re.fullmatch(NAME, name)
    ):
        yield invalid(
            f'invalid plugin path "{path}"', at, "name a folder of letters, digits, `_` and `-`, without `..`"
        )
    if name in names:
        message = f'"{path}" is already listed as a plugin'
        if names[name] != path:
            message = f'"{names[name]}" and "{path}" both load as plugin "{name}"'
        yield invalid(message, at, "keep one; a base's plugins are inherited")
    names[name] = path
    for key, value in plugin.env.items():
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", key) or re.search(r"[\r\n\0]", value):
            yield invalid(f'invalid plugin env entry "{key}"', at, "use an upper-case name and a value on one line")
        elif re.fullmatch(_RESERVED_PLUGIN_ENV, key):
            yield invalid(f'plugin env key "{key}" is reserved', at, "choose another name")
    if plugin.pi_args and not re.fullmatch(
        r"(--[\w-]+(=(?![-@])[^\0]*\0|\0([^-@\0][^\0]*\0)?))+", "\0".join(plugin.pi_args) + "\0"
    ):
        yield invalid(
            "invalid pi.args", at, "write --flag, --flag=value, or --flag and one value not starting with - or @"
        )
