"""CEL: an agent's `trigger`, the `when` of its overlays, and the `config` variable that they read.

The library is an extra, which is loaded only for an expression.
"""

import re
import sys
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib import import_module
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Any

from lockfiles.model import FORGES
from resolver.agents.config import Config, Registration
from resolver.agents.harness import Overlay
from resolver.manifest.entries import Setting
from resolver.problems import Position, Problem, SendlockError
from resolver.yamltext.fields import Field

_DEFAULT_ROLES = ("triage", "coder", "review", "fix", "retro", "prioritize")


_TRIGGER_VARIABLES = ("event",)
_OVERLAY_VARIABLES = ("event", "runtime", "config")


def config_variable(config: Config) -> dict[str, Any]:
    """Return the variable's value. Raises SendlockError for a value of the wrong type."""
    if not config.exists:
        return {}

    def field(key: str) -> Field:
        return config.field(key) or Field(None, Position(""), [])

    tracker = field("tracker")
    providers = [name for name in tracker.mapping() if name in FORGES] if tracker.is_mapping else [tracker.text()]
    targets = field("create_issues").mapping()["allow_targets"].mapping()
    comment = field("status_notifications").mapping()["comment"].mapping()
    return _present(
        version=field("version").text() or "1",
        runtime=field("runtime").text() or "claude",
        forge=field("forge").text(),
        tracker=providers and providers[0],
        roles=list(field("roles").texts() if field("roles") else _DEFAULT_ROLES),
        allowed_remote_resources=[entry.value for entry in config.allowed],
        kill_switch=field("kill_switch").flag(),
        agents=[_agent(entry) for entry in config.agents],
        create_issues=_present(allow_orgs=list(targets["orgs"].texts()), allow_repos=list(targets["repos"].texts())),
        status_notifications=_present(start=comment["start"].text(), completion=comment["completion"].text()),
    )


def check_trigger(expression: str, at: Position, *, lead: str = "invalid trigger") -> Problem | None:
    """Return an error if fullsend would refuse the trigger, or a warning if the CEL library is missing."""
    return _check(expression.strip(), at, "trigger", _TRIGGER_VARIABLES, lead) if expression.strip() else None


def check_condition(when: Setting[str]) -> Problem | None:
    """Check an overlay's `when`, as `check_trigger` checks a trigger."""
    return _check(when.value, when.at, "condition", _OVERLAY_VARIABLES, "invalid condition")


def has_library() -> bool:
    try:
        import_module("cel_expr_python")
    except ImportError:
        return False
    return True


def overlay_matcher(forge: str, event: Mapping[str, Any], config: Config) -> Callable[[Overlay], bool]:
    """Return a test of whether an overlay applies, which raises SendlockError if the condition does not compile."""
    event = _as_decoded(event)

    def matches(overlay: Overlay) -> bool:
        problem = check_condition(overlay.when)
        if problem and not has_library():
            message = "this overlay cannot be evaluated, because the CEL library is not installed"
            problem = problem._replace(message=message, at=overlay.when.at, severity="error")
        if problem:
            raise SendlockError(problem)
        variables = {"event": event, "runtime": {"forge": forge}, "config": config_variable(config)}
        try:
            return _compile(overlay.when.value, _OVERLAY_VARIABLES).eval(data=variables).value() is True
        except RuntimeError:
            return False  # As with a missing key, a failed evaluation is no match.

    return matches


def _agent(entry: Registration) -> dict[str, Any]:
    written = _present(**{key: entry.get(key) for key in ("source", "name", "runtime", "model", "effort")})
    return written if entry.enabled is None else written | {"enabled": entry.enabled}


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _how_to_get_library() -> str:
    if "musl" in EXTENSION_SUFFIXES[0]:
        return "it has no build for musl, so install sendlock with its `cel` extra in an image such as python:3.14-slim"
    if sys.version_info >= (3, 15):
        return "it has no build for this Python, so install sendlock with its `cel` extra under Python 3.14"
    return "install sendlock with its `cel` extra, or add the library beside it: pip install cel-expr-python"


def _as_decoded(value: Any) -> Any:
    """Return the value as Go decodes JSON: every number is a float, and no string holds half a surrogate pair."""
    if isinstance(value, Mapping):
        return {_as_decoded(key): _as_decoded(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_as_decoded, value))
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", "\ufffd", value)
    return float(str(value)) if type(value) is int else value


def _check(expression: str, at: Position, what: str, variables: tuple[str, ...], lead: str) -> Problem | None:
    """Compile an expression. `lead` starts the message if it does not compile."""
    try:
        result = _compile(expression, variables).return_type().name().lower()
    except ImportError:
        message = "conditions were not checked, because the CEL library is not installed"
        return Problem("cel-missing", message, hint=_how_to_get_library(), severity="warning")
    except (RuntimeError, UnicodeError) as failure:
        reason = re.sub(r"^[A-Z_]+: (ERROR: <input>:)?| \(in container ''\)| \[[A-Z_]+\]$", "", str(failure))
        hint = f"write standard CEL over {', '.join(variables)}"
        return Problem(f"invalid-{what}", f"{lead}: {reason.splitlines()[0]}", at, hint)
    if result == "bool":
        return None
    message = f"the {what} must evaluate to bool, got {result}"
    return Problem(f"invalid-{what}", message, at, "compare the value, as in `VALUE == true`")


@lru_cache(maxsize=1 << 10)
def _compile(expression: str, variables: tuple[str, ...]) -> Any:
    from cel_expr_python import cel  # type: ignore[import-untyped]

    expression.encode()  # The library would answer a lone surrogate with a TypeError.
    return cel.NewEnv(variables=dict.fromkeys(variables, cel.Type.DYN)).compile(expression)
