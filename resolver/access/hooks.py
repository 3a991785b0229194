"""Programs that an agent tool starts by itself: hooks, MCP servers and language servers."""

from collections.abc import Iterator
from typing import Any

from resolver.access.documents import as_list, as_text, options_of, settings, without
from resolver.access.facts import Fact, Topic
from resolver.access.variables import variable

_COSMETIC = ("description", "statusMessage", "$schema", "extensionToLanguage")


def hook_facts(hooks: Any) -> Iterator[Fact]:
    """Yield the hooks of a `hooks.json`, or of the `hooks` key of a manifest or frontmatter."""
    if not isinstance(hooks, dict):
        yield from settings("hooks", hooks)
        return
    for event, groups in without(hooks, _COSMETIC).items():
        if event == "hooks":
            yield from hook_facts(groups)
            continue
        for group in as_list(groups):
            shared = group if isinstance(group, dict) and "hooks" in group else {"hooks": group}
            via = f"{event} {as_text(shared.get('matcher', ''))}".strip()
            for hook in as_list(shared["hooks"]):
                members = without(shared, ["hooks", "matcher"]) | (
                    hook if isinstance(hook, dict) else {"command": hook}
                )
                action = as_text(members.pop("command", "") or members.pop("url", "") or members.pop("prompt", ""))
                yield Fact(Topic.HOOK, action, effect="either", via=via, options=_options(members))


def server_facts(servers: Any, key: str) -> Iterator[Fact]:
    """Yield the servers of a file or a field. `key` is `mcpServers` or `lspServers`, which may wrap them."""
    topic = Topic.MCP_SERVER if key == "mcpServers" else Topic.LSP_SERVER
    for group in as_list(servers):
        if not isinstance(group, dict):
            yield Fact(topic, as_text(group))
            continue
        for name, server in without(group, ["$schema"]).items():
            if name == key:
                yield from server_facts(server, key)
            elif isinstance(server, dict):
                yield from _server(topic, name, dict(server))
            else:
                yield Fact(topic, name, as_text(server))


def _server(topic: Topic, name: str, members: dict[str, Any]) -> Iterator[Fact]:
    for key in ("env", "headers"):
        if isinstance(members.get(key), dict):
            yield from (variable(each, as_text(value), f"server {name}") for each, value in members.pop(key).items())
    words = [as_text(word) for key in ("command", "args", "url") for word in as_list(members.pop(key, None))]
    line = " ".join(repr(word) if " " in word else word for word in words)
    yield Fact(topic, name, line, options=_options(members))


def _options(members: dict[str, Any]) -> str:
    is_usual = members.get("type") in ("command", "stdio")
    return options_of(without(members, [*_COSMETIC, *(["type"] if is_usual else [])]))
