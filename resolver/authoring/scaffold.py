"""The files of a new agent, filled in from `templates/`."""

import os
import re
from typing import NamedTuple

from resolver.authoring.blueprint import Blueprint
from resolver.authoring.roles import ROLES
from resolver.manifest.spelling import inline, led_by, quoted

_TEMPLATES = os.path.join(os.path.dirname(__file__), "templates")


class GeneratedFile(NamedTuple):
    path: str
    """From the `.fullsend` directory."""
    text: str
    is_shared: bool = False
    """Whether all agents use it, so that it is never overwritten."""
    is_kept: bool = False
    """Whether it was there already, and stays as it is."""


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
    """In one pass, so that a `{{field}}` inside a value stays text."""
    with open(os.path.join(_TEMPLATES, template), encoding="utf-8") as file:
        return re.sub(r"\{\{(\w+)\}\}", lambda found: fields[found[1]], file.read())


def _variable(name: str) -> str:
    return name.upper().replace("-", "_")


def _literal(text: str) -> str:
    """A top-level value as a `|` block, if one can hold it."""
    lines = text.split("\n")
    return "\n".join(["|", *led_by("  ", lines)]) if all(map(str.isprintable, lines)) else quoted(text)
