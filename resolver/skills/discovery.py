"""Which skills or subagents a folder publishes, judged from its file names and a few small files. No I/O is done."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum, StrEnum, auto
from typing import NamedTuple

from resolver.content import MAX_TREE_FILES
from resolver.files import parents_of
from resolver.manifest.frontmatter import MARKERS, Frontmatter, is_usable_name, name_key, parse_frontmatter
from resolver.skills.marketplace import MARKETPLACE_FILE, PLUGIN_FILE, json_object, paths_below, plugins_in
from resolver.skills.sources import Item

_DIRECTORY_FILE, _INSTALLED_FILE = "skills.sh.json", "skills-lock.json"

_SHELVES = {"skill": ("skills",), "subagent": ("agents", "subagents")}
_NEVER_PUBLISHED = r"(?i)node_modules|_*(test[-_]?)?fixtures?_*|test[-_]?data"
_NOT_FOR_USERS = r"(?i)[._]*(tests?|e2e|evals?|examples?|samples?|templates?|dist|build|vendor|third[-_]party)_*"
_TEMPLATE = r"(?i)[._]*templates?_*"
# A subagent may well be called `changelog` or `security`, so only capitals mark those as documentation.
_DOCUMENT = (
    r"(?i:readme|skill)\.md"
    r"|(README|CHANGELOG|CONTRIBUTING|LICEN[CS]E|CODE_OF_CONDUCT|SECURITY|AGENTS|CLAUDE|GEMINI)([._-][\w-]+)?\.md"
)
_NOT_SUBAGENTS = ("commands", "docs", "references", "rules", "output-styles", "ISSUE_TEMPLATE")
_PREFERRED_TOOLS = (".agents", ".claude")


class FileList(NamedTuple):
    """A repository or a local folder, as far as discovery looks at it."""

    paths: Collection[str]
    """Every file below the folder that is searched."""
    read: Callable[[Sequence[str]], Mapping[str, bytes]]
    """Fetch several files at once. One that cannot be read is absent from the answer."""


class Omission(StrEnum):
    """Why a skill or subagent is not among those that its folder publishes."""

    UNLISTED = "not among those it publishes"
    TOOLING = "the repository's own tooling"
    FIXTURE = "fixtures and templates"
    NESTED = "part of another skill"
    INTERNAL = "marked internal"
    NAMESAKE = "copies and namesakes"
    OVERSIZED = "the whole repository, which has too many files for one skill"
    UNNAMED = "without a usable name"


class FoundItem(NamedTuple):
    item: Item
    name: str
    """The name that it would be installed under. It is the folder's if the frontmatter was not read."""
    omission: Omission | None = None
    """None if it is published."""
    frontmatter: Frontmatter = Frontmatter()

    def answers_to(self, name: str) -> bool:
        return name_key(name) in map(name_key, (self.name, self.frontmatter.name or self.name))


class _Layout(IntEnum):
    """Where a candidate lies. The first layout that holds anything is the one in which the folder publishes."""

    USUAL = auto()
    IN_A_PACKAGE = auto()
    IN_A_TOOL_FOLDER = auto()
    ANYWHERE = auto()


class _Declared(NamedTuple):
    """What a folder's own files say about its contents."""

    paths: Collection[str] = ()
    """The items, and the folders of items, that plugins name."""
    shelves: Collection[str] = ()
    """The folders in which items are published at any depth."""
    lists_plugins: bool = False
    installed: Collection[str] = ()
    """The names of the skills that the repository has installed from elsewhere."""


def is_document(path: str) -> bool:
    """Whether a Markdown file has one of the names that are kept for documentation, and so is no subagent."""
    return re.fullmatch(_DOCUMENT, posixpath.basename(path)) is not None


def discover(
    pattern: Item, listing: FileList, *, names: Mapping[str, str] = {}, favoured: Collection[str] = ()
) -> list[FoundItem]:
    """Return all that lies in the pattern's folder, with what is published first.

    Only the files of published items are read, and not those whose paths have `names`. Of several with one name, one
    at a `favoured` path is taken.
    """
    if not pattern.is_deep:
        return list(_identify(pattern, likely_members(pattern, listing), listing, names))
    root, files = pattern.folder, _candidates(pattern, listing.paths)
    layouts, omissions = _sort(pattern, files, _declared(pattern, listing.read(declarations(pattern, listing))))
    if layouts and root in layouts[0] and len(layouts[0]) > 1 and len(listing.paths) > MAX_TREE_FILES:
        layouts[0].remove(root)
        omissions[root] = Omission.OVERSIZED
    found: list[FoundItem] = []
    for paths in layouts:
        if found:
            omissions |= {path: _reason_to_omit(path, root) for path in paths}
        else:
            paths.sort(key=lambda path: path not in favoured)
            identified = _identify(pattern, {path: files[path] for path in paths}, listing, names)
            found = list(_first_of_each_name(f for f in identified if f.item.path in names or _is_genuine(f)))
    if pattern.kind == "skill":
        items = ((pattern._replace(path=path), omission) for path, omission in sorted(omissions.items()))
        taken = {finding.name for finding in found}
        for item, omission in items:
            is_copy = omission in (Omission.TOOLING, Omission.UNLISTED) and item.folder_name in taken
            found.append(FoundItem(item, item.folder_name, Omission.NAMESAKE if is_copy else omission))
    return sorted(found, key=lambda finding: finding.omission is not None)


def declarations(pattern: Item, listing: FileList) -> list[str]:
    """Return the paths of the files in which the pattern's folder says what it publishes."""
    own = [posixpath.join(pattern.folder, name) for name in (MARKETPLACE_FILE, _DIRECTORY_FILE, _INSTALLED_FILE)]
    return [path for path in listing.paths if path in own or f"/{path}".endswith(f"/{PLUGIN_FILE}")]


def unreadable_declarations(pattern: Item, listing: FileList) -> list[str]:
    """Return those of the `declarations` that hold no JSON object, and so declare nothing."""
    files = listing.read(declarations(pattern, listing)) if pattern.is_deep else {}
    relevant = {posixpath.join(pattern.folder, name) for name in (MARKETPLACE_FILE, _DIRECTORY_FILE, PLUGIN_FILE)}
    folders = (plugin.folder for plugin in plugins_in(pattern.folder, files))
    relevant.update(posixpath.join(folder, PLUGIN_FILE) for folder in folders if folder)
    is_empty = re.compile(rb"\W*?\{\s*\}\s*").fullmatch
    return sorted(path for path in relevant & files.keys() if not (json_object(files[path]) or is_empty(files[path])))


def likely_members(pattern: Item, listing: FileList) -> dict[str, str]:
    """Guess what `discover` will find, from file names alone. Return the file that it will read for each path."""
    files = _candidates(pattern, listing.paths)
    if not pattern.is_deep:
        return {path: file for path, file in files.items() if path != pattern.folder == posixpath.dirname(path)}
    layouts, _ = _sort(pattern, files, _Declared())
    return {path: files[path] for paths in layouts[:1] for path in paths}


def skill_folders(listing: FileList) -> list[str]:
    """Return every folder that has a SKILL.md, published or not."""
    return list(_candidates(Item("", "**"), listing.paths))


def file_of(item: Item, listing: FileList) -> str:
    """Return the path of the file that holds a found item's frontmatter."""
    return _candidates(item, listing.paths)[item.path]


def read_omitted(findings: Sequence[FoundItem], pattern: Item, listing: FileList) -> list[FoundItem]:
    """Return the findings with the names and descriptions of the omitted ones too."""
    files = _candidates(pattern, listing.paths)
    omitted = {finding.item.path: files[finding.item.path] for finding in findings if finding.omission}
    read = {finding.item: finding for finding in _identify(pattern, omitted, listing, {})}
    return [read.get(finding.item, finding)._replace(omission=finding.omission) for finding in findings]


def _candidates(pattern: Item, paths: Iterable[str]) -> dict[str, str]:
    """Return the file that holds each item's frontmatter, by the item's path."""
    paths = sorted((path for path in paths if path.isprintable() and "*" not in path), reverse=True)
    if pattern.kind == "skill":
        found = {posixpath.dirname(path): path for path in paths if posixpath.basename(path) in MARKERS}
    else:
        found = {path: path for path in paths if path.endswith(".md") and not is_document(path)}
    return dict(sorted(found.items()))


def _identify(
    pattern: Item, files: Mapping[str, str], listing: FileList, names: Mapping[str, str]
) -> Iterator[FoundItem]:
    read = listing.read([file for path, file in files.items() if path not in names])
    for path, file in files.items():
        item = pattern._replace(path=path)
        front = parse_frontmatter(read[file], file) if file in read else Frontmatter()
        yield FoundItem(item, names.get(path) or front.installed_name(item.folder_name), None, front)


def _is_genuine(finding: FoundItem) -> bool:
    """Whether the item is what its place suggests. Markdown is a subagent only if it says when it is to be used."""
    front = finding.frontmatter
    is_shelved = not set(_SHELVES["subagent"]).isdisjoint(finding.item.path.split("/"))
    return finding.item.kind == "skill" or bool(front.description and (front.name or is_shelved))


def _first_of_each_name(findings: Iterable[FoundItem]) -> Iterator[FoundItem]:
    taken = set()
    for finding in findings:
        if finding.frontmatter.is_internal:
            yield finding._replace(omission=Omission.INTERNAL)
        elif not is_usable_name(finding.name):
            yield finding._replace(omission=Omission.UNNAMED)
        elif name_key(finding.name) in taken:
            yield finding._replace(omission=Omission.NAMESAKE)
        else:
            taken.add(name_key(finding.name))
            yield finding


def _declared(pattern: Item, files: Mapping[str, bytes]) -> _Declared:
    root, shelf = pattern.folder, _SHELVES[pattern.kind][0]
    plugins = plugins_in(root, files)
    folders = {plugin.folder for plugin in plugins if plugin.folder is not None}
    paths = {path for plugin in plugins for path in plugin.paths(shelf)}
    shelves = {posixpath.join(folder, shelf) for folder in folders}
    if pattern.kind != "skill":
        return _Declared(paths, shelves, bool(folders - {root}))
    # A skill that lies beside a listed one is published too, unless the folder is where a tool keeps its own.
    paths |= {posixpath.dirname(path) for path in paths if not _has_hidden_part(_relative(path, root))}
    directory, installed = (
        json_object(files.get(posixpath.join(root, name), b"")) for name in (_DIRECTORY_FILE, _INSTALLED_FILE)
    )
    shelves.update(path for path in paths_below(root, directory.get("paths")) if path != root)
    names = installed["skills"] if isinstance(installed.get("skills"), dict) else ()
    return _Declared(paths | folders, shelves, bool(folders - {root}), names)


def _sort(pattern: Item, paths: Collection[str], declared: _Declared) -> tuple[list[list[str]], dict[str, Omission]]:
    """Return the candidates in each layout that has any, best first, and those that no layout would publish."""
    root = pattern.folder
    layouts: dict[_Layout, list[str]] = {layout: [] for layout in _Layout}
    omissions = {}
    # A clone that happens to be named `skills` has a folder of that name inside it.
    is_shelf = posixpath.basename(root) in _SHELVES[pattern.kind] and not any(
        part in _SHELVES[pattern.kind] for path in paths for part in _relative(path, root).split("/")
    )
    declared = declared._replace(shelves={root, *declared.shelves}) if is_shelf else declared
    for path in sorted(paths, key=lambda path: _preference(path, root)):
        if any(parent in paths and parent != root for parent in parents_of(path)):
            omissions[path] = Omission.NESTED
        elif isinstance(place := _place(pattern, path, declared), Omission):
            omissions[path] = place
        else:
            layouts[place].append(path)
    return list(filter(None, layouts.values())), omissions


def _place(pattern: Item, path: str, declared: _Declared) -> _Layout | Omission:
    root, shelf_names = pattern.folder, _SHELVES[pattern.kind]
    *parents, leaf = _relative(path, root).split("/")
    if path == root or path in declared.paths:
        return _Layout.USUAL
    # Below `skills/`, a folder named `tests` or `build` is a category.
    shelf = next((index for index, name in enumerate(parents) if name in shelf_names), None)
    above = parents[:shelf]
    if re.fullmatch(_TEMPLATE, leaf.removesuffix(".md")) or any(re.fullmatch(_NEVER_PUBLISHED, p) for p in parents):
        return Omission.FIXTURE
    if posixpath.dirname(path) in declared.paths or any(parent in declared.shelves for parent in parents_of(path)):
        return _Layout.USUAL
    if any(re.fullmatch(_NOT_FOR_USERS, name) for name in above):
        return Omission.FIXTURE
    if pattern.kind != "skill" and any(name in _NOT_SUBAGENTS or name == "skills" for name in above):
        return Omission.UNLISTED
    if _has_hidden_part("/".join(above if parents else [leaf])):
        is_borrowed = leaf in declared.installed
        return Omission.TOOLING if is_borrowed else _Layout.IN_A_TOOL_FOLDER if len(above) == 1 else _Layout.ANYWHERE
    if shelf is None:
        if pattern.kind == "skill":
            return _Layout.ANYWHERE if parents else _Layout.USUAL
        return _Layout.IN_A_PACKAGE  # Subagents are often sorted into categories with no folder named `agents`.
    if not above or (above[0] == "plugins" and not declared.lists_plugins):
        return _Layout.USUAL
    return _Layout.IN_A_PACKAGE


def _preference(path: str, root: str) -> tuple[object, ...]:
    """Order the copies of one skill: the plainest place first. The top folder is last, as it holds all the others."""
    inside = _relative(path, root)
    top = inside.partition("/")[0]
    tool = _PREFERRED_TOOLS.index(top) if top in _PREFERRED_TOOLS else len(_PREFERRED_TOOLS)
    return not inside, _has_hidden_part(inside), top != "skills", inside.count("/"), tool, inside


def _reason_to_omit(path: str, root: str) -> Omission:
    return Omission.TOOLING if _relative(path, root).startswith(".") else Omission.UNLISTED


def _relative(path: str, root: str) -> str:
    return path.removeprefix(root).removeprefix("/")


def _has_hidden_part(path: str) -> bool:
    return "/." in f"/{path}"
