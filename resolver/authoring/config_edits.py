"""Changes to the top layer of the config. Each works on the `Editor` that `open_config` gives."""

from collections.abc import Iterable

from resolver.manifest.config import TOP_FILE, name_from_source
from resolver.manifest.editor import Editor
from resolver.manifest.fields import Field
from resolver.manifest.nodes import Collection
from resolver.manifest.spelling import Value
from resolver.manifest.workspace import Workspace
from resolver.sources.allowlist import AllowList, prefix_for

AGENTS, ALLOWED = "agents", "allowed_remote_resources"

_WAS_CLOSED = "  # was [], which allows nothing"
"""An empty allow-list and an absent one differ, so the file itself remembers which to go back to."""


def open_config(workspace: Workspace) -> Editor:
    return Editor(workspace.read(TOP_FILE) or b"", workspace.label(TOP_FILE))


def indexes_of(editor: Editor, name: str) -> list[int]:
    """Where `agents:` has entries of this name."""
    return [index for index, item in _items(editor, AGENTS).items() if _name(item).lower() == name.lower()]


def register(editor: Editor, name: str, source: str, *, ref: str | None = None) -> None:
    """Give the agent this source: on its entry, which keeps its settings, or on a new one.

    A `ref` of None leaves the recorded one alone, and an empty one drops it.
    """
    index = entry_index(editor, name)
    if index is None:
        named = {} if name == name_from_source(source) else {"name": name}
        editor.append([AGENTS], {**named, "source": source, **({"ref": ref} if ref else {})})
        return
    put(editor, index, "source", source)
    if _name(_items(editor, AGENTS)[index]).lower() != name.lower():
        put(editor, index, "name", name)
    if ref is not None:
        put(editor, index, "ref", ref)


def entry_index(editor: Editor, name: str) -> int | None:
    """The entry to edit: of an enabled and a disabled one, the enabled."""
    items, indexes = _items(editor, AGENTS), indexes_of(editor, name)
    return min(indexes, key=lambda index: _is_disabled(items[index]), default=None)


def put(editor: Editor, index: int, key: str, value: Value) -> None:
    """Set a key of an entry, or with an empty string drop it. A bare source becomes a mapping only if it must."""
    item = _items(editor, AGENTS)[index]
    if value == "":
        if item.is_mapping and key in item.mapping():
            editor.remove([AGENTS, index, key])
    elif not item.is_mapping and key == "source":
        editor.set([AGENTS, index], value)
    else:
        as_mapping(editor, index)
        editor.set([AGENTS, index, key], value)


def as_mapping(editor: Editor, index: int) -> None:
    if not _items(editor, AGENTS)[index].is_mapping:
        editor.wrap([AGENTS, index], "source")


def unregister(editor: Editor, name: str) -> None:
    """Drop every entry of this name."""
    for index in reversed(indexes_of(editor, name)):
        editor.remove([AGENTS, index])
    _drop_if_ours(editor, AGENTS)


def allow(editor: Editor, allowed: Iterable[str], url: str) -> str | None:
    """List the URL's repository, unless `allowed`, the effective list, covers it. Returns the prefix added."""
    listed = editor.root.mapping()[ALLOWED]
    if AllowList([*allowed, *listed.texts()]).allows(url):
        return None
    was_closed = bool(listed) and not listed.items()
    editor.append([ALLOWED], prefix := prefix_for(url))
    if was_closed:
        editor.remark([ALLOWED], lambda rest: rest + _WAS_CLOSED)
    return prefix


def disallow(editor: Editor, prefix: str) -> None:
    """Drop a prefix. The list ends up as `[]`, which forbids even the defaults, only if `allow` found it so."""
    for index, item in reversed(_items(editor, ALLOWED).items()):
        if item.text() == prefix:
            editor.remove([ALLOWED, index])
    listed = editor.root.mapping()[ALLOWED]
    if listed and not listed.items():
        before = editor.data
        editor.remark([ALLOWED], lambda rest: rest.removesuffix(_WAS_CLOSED))
        if editor.data == before:
            editor.remove([ALLOWED])
    _drop_if_ours(editor, ALLOWED)


def _drop_if_ours(editor: Editor, key: str) -> None:
    """An emptied key goes if it stands as we would have added it: last, with no comment on its line."""
    fields = editor.root.mapping()
    if list(fields)[-1:] == [key] and not fields[key] and b"#" not in editor.data.splitlines()[fields[key].at.line - 1]:
        editor.remove([key])


def _items(editor: Editor, key: str) -> dict[int, Field]:
    """A list's items by the index that the editor knows them by."""
    listed = editor.root.mapping()[key]
    children = listed.node.children if isinstance(listed.node, Collection) else []
    return {index: item for index, child in enumerate(children) if (item := Field(child, listed.at, []))}


def _name(item: Field) -> str:
    if not item.is_mapping:
        return name_from_source(item.text())
    return item.mapping()["name"].text() or name_from_source(item.mapping()["source"].text())


def _is_disabled(item: Field) -> bool:
    return item.is_mapping and bool(enabled := item.mapping()["enabled"]) and not enabled.flag()
