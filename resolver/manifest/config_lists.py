"""Adding to and emptying the config's two lists, so that adding and then removing an item restores the file.

A list that was absent, null or `[]` looks the same once it has an item, and for the allow-list these differ in
meaning. Where the text would not show which to go back to, a comment on the key's line says so.
"""

import re

from resolver.manifest.editor import Editor
from resolver.manifest.fields import Field
from resolver.manifest.nodes import Collection, Mapping, Node, Scalar
from resolver.manifest.spelling import Value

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
