"""Putting new pins in the user's files, with the refs and comments that go with them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from resolver.agents.config import TOP_FILE
from resolver.agents.config_edits import register
from resolver.manifest.workspace import Workspace
from resolver.pins import sites
from resolver.pins.sites import Site
from resolver.pins.status import Revision
from resolver.problems import Problems
from resolver.yamltext.editor import Editor
from resolver.yamltext.layout import descend
from resolver.yamltext.nodes import Scalar
from resolver.yamltext.replacing import Replacement, target_of


class Rewrite(NamedTuple):
    site: Site
    text: str
    """What is to stand in place of `site.written`."""
    target: Revision
    old_commit: str = ""
    old_tags: tuple[str, ...] = ()
    ref: str | None = None
    """The branch or tag to record, or None to keep what is recorded."""


def rewritten(workspace: Workspace, rewrites: Iterable[Rewrite]) -> dict[str, bytes]:
    """The new bytes of each file that changes, by absolute path. Raises SendlockError."""
    by_file: dict[tuple[str, ...], list[Rewrite]] = {}
    for rewrite in rewrites:
        by_file.setdefault((TOP_FILE,) if rewrite.site.is_registration else rewrite.site.files, []).append(rewrite)
    edits: dict[str, bytes] = {}
    problems = Problems()
    for names, changes in by_file.items():
        with problems:
            editor = Editor(before := workspace.read(names[0]) or b"", workspace.label(names[0]))
            _apply(editor, changes, names)
            edits |= {workspace.path(name): editor.data for name in names if editor.data != before}
    problems.raise_errors()
    return edits


def _apply(editor: Editor, rewrites: list[Rewrite], names: tuple[str, ...]) -> None:
    """The base config is not ours to edit, so an agent that it registers gets an entry in the top one."""
    in_place = [rewrite for rewrite in rewrites if rewrite.site.files == names]
    replacements = list(map(_replacement, _with_refs_that_fit(editor, in_place)))
    replacements += [Replacement(site.ref_line, site.ref, ref) for site, *_, ref in in_place if ref and site.ref_line]
    if replacements:
        editor.replace_texts(_once_each(editor, replacements))
    lacking = {
        site.used_by[0]: (text, ref)
        for site, text, *_, ref in rewrites
        if site.is_registration and (site.files != names or (ref and not site.ref_line))
    }
    if lacking:
        sources = {name: text for name, (text, _) in lacking.items()}
        register(editor, sources, {name: ref for name, (_, ref) in lacking.items() if ref})


def _with_refs_that_fit(editor: Editor, rewrites: list[Rewrite]) -> Iterator[Rewrite]:
    """A trailing comment speaks for every URL on its line, so it records only a ref that they all go to."""
    urls = Counter(node.line for node in descend(editor.root.node) if isinstance(node, Scalar) and "://" in node.text)
    going = Counter((rewrite.site.at.line, rewrite.target.name) for rewrite in rewrites)
    for rewrite in rewrites:
        line = rewrite.site.at.line
        fits = not rewrite.site.is_registration and going[line, rewrite.target.name] >= urls[line]
        yield rewrite if fits else rewrite._replace(ref=None)


def _once_each(editor: Editor, replacements: list[Replacement]) -> Iterator[Replacement]:
    """An alias of a list or a mapping gives two fields one written value."""
    targets = ((node.line, target_of(node)) for node in descend(editor.root.node))
    written = Counter((line, node.text) for line, node in targets if isinstance(node, Scalar))
    taken: Counter[tuple[int, str]] = Counter()
    for replacement in replacements:
        key = replacement.line, replacement.old
        taken[key] += 1
        if taken[key] <= max(written[key], 1):
            yield replacement


def _replacement(rewrite: Rewrite) -> Replacement:
    site, text, target, old_commit, old_tags, ref = rewrite
    comment = partial(sites.moved, old=old_commit, old_tags=old_tags, new=target, ref=ref)
    return Replacement(site.at.line, site.written, text, comment)
