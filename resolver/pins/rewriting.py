"""Putting new pins in the user's files, with the refs and comments that go with them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from resolver.agents.config import TOP_FILE
from resolver.agents.config_edits import register
from resolver.manifest.versions import parse_tag, parse_version
from resolver.manifest.workspace import Workspace
from resolver.pins.sites import REF_COMMENT, Site
from resolver.pins.status import Revision
from resolver.problems import Problems
from resolver.reports.addresses import SHORT_ID
from resolver.yamltext.editor import Editor
from resolver.yamltext.layout import descend
from resolver.yamltext.nodes import Scalar
from resolver.yamltext.replacing import Replacement, target_of

_WORD = r"[\w+]+(?:[.+-]\w+)*"


class Rewrite(NamedTuple):
    site: Site
    text: str
    """What is to stand in place of `site.written`."""
    target: Revision
    old_commit: str = ""
    old_tags: tuple[str, ...] = ()
    ref: str | None = None
    """The branch or tag to record, or None to keep what is recorded."""
    keeps_comment: bool = False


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
    replacements += [Replacement(r.site.ref_line, r.site.ref, r.ref) for r in in_place if r.ref and r.site.ref_line]
    if replacements:
        editor.replace_texts(_once_each(editor, replacements))
    lacking = {
        r.site.used_by[0]: r
        for r in rewrites
        if r.site.is_registration and (r.site.files != names or (r.ref and not r.site.ref_line))
    }
    if lacking:
        sources = {name: rewrite.text for name, rewrite in lacking.items()}
        register(editor, sources, {name: rewrite.ref for name, rewrite in lacking.items() if rewrite.ref})


def _with_refs_that_fit(editor: Editor, rewrites: list[Rewrite]) -> Iterator[Rewrite]:
    """A trailing comment speaks for every URL on its line, so it records only a ref that they all go to."""
    urls = Counter(node.line for node in descend(editor.root.node) if isinstance(node, Scalar) and "://" in node.text)
    going = Counter((rewrite.site.at.line, rewrite.target.name) for rewrite in rewrites)
    for rewrite in rewrites:
        line = rewrite.site.at.line
        fits = not rewrite.site.is_registration and going[line, rewrite.target.name] >= urls[line]
        yield rewrite if fits else rewrite._replace(ref=None)


def _once_each(editor: Editor, replacements: list[Replacement]) -> Iterator[Replacement]:
    """Drop repeated replacements, which arise where a YAML alias gives two fields one written value."""
    targets = ((node.line, target_of(node)) for node in descend(editor.root.node))
    written = Counter((line, node.text) for line, node in targets if isinstance(node, Scalar))
    taken: Counter[tuple[int, str]] = Counter()
    for replacement in replacements:
        key = replacement.line, replacement.old
        taken[key] += 1
        if taken[key] <= max(written[key], 1):
            yield replacement


def _replacement(rewrite: Rewrite) -> Replacement:
    comment = partial(
        _moved_comment, old=rewrite.old_commit, old_tags=rewrite.old_tags, new=rewrite.target, ref=rewrite.ref
    )
    return Replacement(
        rewrite.site.at.line, rewrite.site.written, rewrite.text, None if rewrite.keeps_comment else comment
    )


def _moved_comment(comment: str, old: str, old_tags: Collection[str], new: Revision, ref: str | None) -> str:
    """Return the comment for a pin that has moved from the commit `old`. Versions of other things are left alone.

    `ref` is the branch or tag to record, or None to keep what is recorded.
    """
    if re.match(REF_COMMENT, comment):
        return comment if ref is None else re.sub(REF_COMMENT, lambda found: found[1] + ref, comment)
    if ref:
        return f" ref: {ref}" + (f";{rest}" if (rest := _moved_comment(comment, old, old_tags, new, None)) else "")
    versions = sorted(filter(parse_tag, old_tags), key=len, reverse=True)
    spellings = {tag.removeprefix("v") for tag in versions}

    def renamed(word: re.Match[str]) -> str:
        is_first = not comment[: word.start()].strip()
        is_version = word[0].removeprefix("v") in spellings or (is_first and parse_version(word[0]))
        is_id = len(word[0]) >= SHORT_ID and old.startswith(word[0])
        if new.name and not new.is_branch and (is_version or (is_id and is_first)):
            return new.name
        return new.commit[: len(word[0]) if is_id else SHORT_ID] if is_version or is_id else word[0]

    # A tag such as `maps/v1.2.3` counts as one word.
    whole_tags = (rf"{re.escape(tag)}(?![.+-]?\w)" for tag in versions)
    return re.sub("|".join([*whole_tags, _WORD]), renamed, comment)
