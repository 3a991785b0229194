"""A composed harness in the shape of a harness file, with a `Setting` for each value."""

from collections.abc import Callable, Mapping
from typing import Any

from resolver.manifest.harness import Block, Layer, Plugin, Setting

_FIRST = ("agent", "role", "slug", "description", "doc", "image", "model", "effort", "trigger", "policy", "skills")


def document_of(harness: Block, own: Layer) -> dict[str, Any]:
    """Return the harness as a mapping. `skills` holds only sources, and `own` gives the fields never inherited."""
    members: dict[str, Any] = {
        **harness.values,
        **{name: dict(sorted(keys.items())) for name, keys in harness.maps.items()},
        **own.own,
        "allowed_remote_resources": list(own.allowed),
        "skills": [entry.source for entry in harness.skills],
        "plugins": list(map(_plugin, harness.plugins)),
        "providers": list(harness.providers),
        "openshell.profiles": list(harness.profiles),
        "host_files": [_record(file._asdict(), file.dest) for file in harness.host_files],
        "api_servers": [_record(server._asdict(), server.script) for server in harness.api_servers],
        "validation_loop": None,
    }
    document: dict[str, Any] = {}
    for name in sorted(members, key=lambda name: (_FIRST.index(name) if name in _FIRST else len(_FIRST), name)):
        if members[name]:
            parent, _, key = name.rpartition(".")
            (document.setdefault(parent, {}) if parent else document)[key] = members[name]
    return document


def mapped(document: Any, value_of: Callable[[Setting[Any]], Any]) -> Any:
    """Return a copy of the document with each setting replaced by `value_of(setting)`."""
    if isinstance(document, Setting):
        return value_of(document)
    if isinstance(document, Mapping):
        return {key: mapped(member, value_of) for key, member in document.items()}
    return [mapped(item, value_of) for item in document]


def flattened(document: Any, name: str = "") -> dict[str, Setting[Any]]:
    """Each setting by its field, such as `env.runner.TOKEN` or `host_files[0].src`."""
    if isinstance(document, Setting):
        return {name: document}
    if isinstance(document, Mapping):
        members = {f"{name}.{key}" if name else key: member for key, member in document.items()}
    else:
        members = {f"{name}[{index}]": item for index, item in enumerate(document)}
    return {field: setting for key, member in members.items() for field, setting in flattened(member, key).items()}


def _plugin(plugin: Plugin) -> object:
    pi = None if plugin.pi_args is None else {"args": list(plugin.pi_args)}
    return _record({"path": plugin.path, "env": plugin.env, "pi": pi}, plugin.path) if plugin.env or pi else plugin.path


def _record(members: Mapping[str, Any], beside: Setting[str]) -> dict[str, Setting[Any]]:
    """Return the members that are not empty as settings. A plain value takes the position of `beside`."""
    settings = {
        key: member if isinstance(member, Setting) else beside._replace(value=member) for key, member in members.items()
    }
    return {key: setting for key, setting in settings.items() if setting.value}
