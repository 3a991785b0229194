"""Manifests for tests that do not care about their exact wording."""

from collections.abc import Iterable, Mapping

import yaml


def allow_list(owner: str = "acme") -> list[str]:
    return [f"https://github.com/{owner}/", f"https://raw.githubusercontent.com/{owner}/"]


def config(agents: Mapping[str, str] | None = None, allow: Iterable[str] | None = None) -> str:
    """A config.yaml. `agents` maps names to sources; `allow` defaults to acme on GitHub."""
    fields = {"version": "1", "allowed_remote_resources": allow_list() if allow is None else list(allow)}
    if agents:
        fields["agents"] = [{"name": name, "source": source} for name, source in agents.items()]
    return _yaml(fields)


def harness(**fields: object) -> str:
    """A harness with `fields` in the order given, then an allow-list for acme. None leaves a field out."""
    fields.setdefault("allowed_remote_resources", allow_list())
    return _yaml(fields)


def skill(name: str, body: str = "Do the job.\n", **frontmatter: object) -> str:
    """A SKILL.md."""
    return f"---\n{_yaml({'name': name, 'description': f'The {name} skill.', **frontmatter})}---\n{body}"


def _yaml(fields: Mapping[str, object]) -> str:
    present = {key: value for key, value in fields.items() if value is not None}
    return yaml.safe_dump(present, sort_keys=False, allow_unicode=True, width=10_000)
