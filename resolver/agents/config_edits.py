"""Edits to the agents and the allow-list in `config.yaml`. Each works on the `Editor` that `open_config` gives."""

import re
from collections import abc
from collections.abc import Iterable

from resolver.agents.config import TOP_FILE, name_from_source
from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.manifest.urls import Download, parse_url
from resolver.manifest.workspace import Workspace
from resolver.yamltext.editor import Editor
from resolver.yamltext.fields import Field
from resolver.yamltext.nodes import Collection, Mapping, Node, Scalar
from resolver.yamltext.spelling import Value

AGENTS, ALLOWED = "agents", "allowed_remote_resources"


def items(editor: Editor, key: str) -> dict[int, Field]:
    """A list's items by the index that the editor knows them by."""
    listed = editor.root.mapping()[key]
    children = listed.node.children if isinstance(listed.node, Collection) else []
    return {index: item for index, child in enumerate(children) if (item := Field(child, listed.at, []))}


def entry_at(editor: Editor, index: int) -> Field:
    """Return one entry of `agents:`, without reading the others."""
    listed = editor.root.mapping()[AGENTS]
    assert isinstance(listed.node, Collection)
    return Field(listed.node.children[index], listed.at, [])


def extend(editor: Editor, key: str, *new: Value) -> None:
    was = _empty_spelling(editor, key)
    if was is not None and (was not in ("", "[]") or _is_disposable(editor, key)):
        editor.remark([key], lambda rest: f"{rest}  # {key} was {was or 'blank'}")
    editor.append([key], *new)


def restore(editor: Editor, key: str) -> None:
    """If the list has lost its last item, put back what `extend` found."""
    if _empty_spelling(editor, key) is None:
        return
    note = re.search(rf"  # {key} was (blank|\[\]|~|null|Null|NULL)", editor.data.decode())
    if note:
        if note[1] != "[]":
            editor.clear([key], note[1].removeprefix("blank"))
        editor.remark([key], lambda rest: rest.replace(note[0], "", 1))
    elif _is_disposable(editor, key):
        editor.remove([key])


def open_config(workspace: Workspace) -> Editor:
    return Editor(workspace.read(TOP_FILE) or b"", workspace.label(TOP_FILE))


def indexes_of(editor: Editor, name: str) -> list[int]:
    """Return the indexes of the entries of `agents:` that have this name."""
    return [index for index, item in items(editor, AGENTS).items() if _name(item).lower() == name.lower()]


def register(editor: Editor, sources: abc.Mapping[str, str], refs: abc.Mapping[str, str]) -> None:
    """Give these agents a source, and some a `ref`: on their entries, which keep their settings, or on new ones.

    Each step is taken for all agents together, so the config is parsed a few times however many there are.
    """
    indexes = entry_indexes(editor)
    listed = {indexes[name.lower()]: name for name in sources if name.lower() in indexes}
    with editor.together():
        for index, name in listed.items():
            put(editor, index, "source", sources[name])
    names = {index: name for index, name in listed.items() if _name(entry_at(editor, index)).lower() != name.lower()}
    _put_each(editor, "name", names)
    _put_each(editor, "ref", {index: refs[name] for index, name in listed.items() if name in refs})
    if new := [_new_entry(name, sources[name], refs.get(name)) for name in sources if name.lower() not in indexes]:
        extend(editor, AGENTS, *new)


def entry_indexes(editor: Editor) -> dict[str, int]:
    """Return the index of each agent's entry, by name in lower case. An enabled entry wins over a disabled one."""
    entries = sorted(items(editor, AGENTS).items(), key=lambda entry: _is_disabled(entry[1]))
    return {_name(item).lower(): index for index, item in reversed(entries)}


def put(editor: Editor, index: int, key: str, value: Value) -> None:
    """Set a key of an entry, or with an empty string drop it. A bare source becomes a mapping only if it must."""
    item = entry_at(editor, index)
    if value == "":
        if item.is_mapping and key in item.mapping():
            editor.remove([AGENTS, index, key])
    elif not item.is_mapping and key == "source":
        editor.set([AGENTS, index], value)
    else:
        as_mapping(editor, index)
        editor.set([AGENTS, index, key], value)


def as_mapping(editor: Editor, index: int) -> None:
    if not entry_at(editor, index).is_mapping:
        editor.wrap([AGENTS, index], "source")


def unregister(editor: Editor, name: str) -> None:
    """Drop every entry of this name."""
    for index in reversed(indexes_of(editor, name)):
        editor.remove([AGENTS, index])
    restore(editor, AGENTS)


def allow(editor: Editor, allowed: Iterable[str], url: str) -> str | None:
    """List the URL's repository, unless `allowed`, the effective list, covers it. Returns the prefix added."""
    listed = editor.root.mapping()[ALLOWED]
    if AllowList([*allowed, *listed.texts()]).allows(url):
        return None
    extend(editor, ALLOWED, prefix := prefix_of(url))
    return prefix


def prefix_of(url: str) -> str:
    """Return the prefix to allow. On a plain web server it ends before the commit, to cover the harness's files."""
    found = isinstance(parse_url(url), Download) and re.match(r"(https://[^?#]+?/)[0-9a-f]{40}/", url)
    return found[1] if found else prefix_for(url)


def disallow(editor: Editor, prefix: str) -> None:
    """Drop a prefix. The list ends up as `[]`, which forbids even the defaults, only if `allow` found it so."""
    for index, item in reversed(items(editor, ALLOWED).items()):
        if item.text() == prefix:
            editor.remove([ALLOWED, index])
    restore(editor, ALLOWED)


def _empty_spelling(editor: Editor, key: str) -> str | None:
    """Return how the empty list is written, or None if the key is absent or its list has items."""
    node = _written(editor).get(key)
    if isinstance(node, Collection):
        return None if node.children else "[]"
    return node.text if isinstance(node, Scalar) and node.is_null else None


def _is_disposable(editor: Editor, key: str) -> bool:
    """Whether an empty list stands as `extend` would have added it: at the end, in the file's style, uncommented."""
    root, written = editor.root.node, _written(editor)
    is_last = {AGENTS, ALLOWED}.issuperset(list(written)[list(written).index(key) :])
    if isinstance(written[key], Collection):
        # An empty allow-list forbids even the defaults, so none is ever left behind.
        return key == ALLOWED or (is_last and isinstance(root, Mapping) and root.flow)
    return is_last and b"#" not in editor.data.splitlines()[written[key].line - 1]


def _written(editor: Editor) -> dict[str, Node]:
    root = editor.root.node
    pairs = root.pairs if isinstance(root, Mapping) else []
    return {name.text: value for name, value in pairs if isinstance(name, Scalar)}


def _put_each(editor: Editor, key: str, values: abc.Mapping[int, str]) -> None:
    with editor.together():
        for index in values:
            as_mapping(editor, index)
    with editor.together():
        for index, value in values.items():
            put(editor, index, key, value)


def _new_entry(name: str, source: str, ref: str | None) -> dict[str, str]:
    named = {} if name == name_from_source(source) else {"name": name}
    return {**named, "source": source, **({"ref": ref} if ref else {})}


def _name(item: Field) -> str:
    if not item.is_mapping:
        return name_from_source(item.text())
    return item.mapping()["name"].text() or name_from_source(item.mapping()["source"].text())


def _is_disabled(item: Field) -> bool:
    return item.is_mapping and bool(enabled := item.mapping()["enabled"]) and not enabled.flag()
