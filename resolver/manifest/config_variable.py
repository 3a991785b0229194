"""The `config` variable of a CEL condition: the config's effective values, less empty and false ones."""

from typing import Any

from lockfiles.model import FORGES
from resolver.manifest.config import Config, Registration
from resolver.manifest.fields import Field
from resolver.problems import Position

_DEFAULT_ROLES = ("triage", "coder", "review", "fix", "retro", "prioritize")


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


def _agent(entry: Registration) -> dict[str, Any]:
    written = _present(**{key: entry.get(key) for key in ("source", "name", "runtime", "model", "effort")})
    return written if entry.enabled is None else written | {"enabled": entry.enabled}


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
