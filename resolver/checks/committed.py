"""Whether a commit of a vendored project holds all that a run needs, byte for byte."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from lockfiles import fullsend, native
from resolver.agents.config import BASE_FILE, TOP_FILE
from resolver.agents.effective import runnable
from resolver.agents.harness import Block
from resolver.agents.run import AgentsRun
from resolver.agents.vendored import git_path
from resolver.files import folders_of, is_within, read_bytes, shown, walk
from resolver.manifest.urls import is_url
from resolver.outputs.agent_files import named_in
from resolver.outputs.file_trees import LITTER
from resolver.problems import Position, Problem
from resolver.sources.git.attributes import PathPattern
from resolver.store.checkout import Checkout, IgnoreRule

_VENDOR = "run `sendlock vendor`"
_ATTRIBUTES = ("filter", "working-tree-encoding", "ident", "eol", "text", "crlf")


def check_before_vendoring(run: AgentsRun) -> Iterator[Problem]:
    """Report the ignore rules that the cache's own `.gitignore` cannot overrule. `run` has been resolved."""
    if checkout := _checkout_of(run):
        # Only a final slash tells git that a path which does not exist yet will be a folder.
        folder = git_path(run.cache.folder) + ("" if os.path.isdir(run.cache.folder) else os.sep)
        yield from _left_out(run, checkout, [folder, *_link_of(run)])
        yield from _left_out(run, checkout, _own_files(run))


def check_committed(run: AgentsRun) -> Iterator[Problem]:
    """Report what git would leave out or convert, and how a vendored cache differs from its lock."""
    is_vendored = run.vendored.exists()
    if is_vendored:
        yield from _check_notes(run)
    if checkout := _checkout_of(run):
        cached = _cached_files(run)
        hint = "" if is_vendored else f"{_VENDOR}, whose rules admit every locked file"
        yield from _left_out(run, checkout, [*cached, *(_link_of(run) if is_vendored else ())], hint)
        yield from _left_out(run, checkout, _own_files(run))
        yield from _converted(run, checkout, cached)
        if is_vendored:
            yield from _check_extras(run, checkout)


def _checkout_of(run: AgentsRun) -> Checkout | None:
    return Checkout.around(os.path.realpath(run.workspace.folder))


def _link_of(run: AgentsRun) -> list[str]:
    return [git_path(run.vendored.link)] if run.vendored.link else []


def _check_notes(run: AgentsRun) -> Iterator[Problem]:
    for path in run.vendored.stale_notes(run.locked_entries()):
        yield Problem("vendor-drift", "the file does not follow from the lock", Position(shown(path)), _VENDOR)
    if run.vendored.link and run.vendored.lacks_link():
        message = "there is no link to the vendored cache here, so `fullsend dispatch` would not find it"
        yield Problem("vendor-drift", message, Position(shown(run.vendored.link)), _VENDOR)


def _check_extras(run: AgentsRun, checkout: Checkout) -> Iterator[Problem]:
    unlocked = set(map(git_path, run.cache.folders_except(run.locked_entries())))
    tracked = checkout.tracked_in(git_path(run.cache.folder)) if unlocked else set()
    if extras := sorted(folder for folder in unlocked if any(is_within(path, folder) for path in tracked)):
        message, at = "git tracks entries that the lock does not list", Position(shown(run.cache.folder))
        yield Problem("vendor-drift", message, at, _VENDOR, details=tuple(map(shown, extras)))


def _cached_files(run: AgentsRun) -> list[str]:
    """The files that are in the cache and belong there."""
    paths = [os.path.join(run.cache.folder, name) for name in (".gitignore", ".gitattributes", "url-index.json")]
    paths += (path for entry in run.locked_entries().items() for path in run.cache.files_of(*entry))
    real_folder = git_path(run.cache.folder)
    return [real_folder + path.removeprefix(run.cache.folder) for path in paths if os.path.isfile(path)]


def _own_files(run: AgentsRun) -> list[str]:
    """The config, the locks, and the files in the checkout that the agents' local harnesses name."""
    workspace = run.workspace
    layers = {layer.origin: layer for agent in runnable(run).values() for layer in agent.layers}
    local = [layer for layer in layers.values() if not layer.origin.root]
    locks = [native.FILE_NAME, fullsend.FILE_NAME] if run.after.sections else []
    paths = [workspace.path(name) for name in (*locks, *workspace.edits, *(layer.origin.name for layer in local))]
    named = [workspace.path(TOP_FILE), workspace.path(BASE_FILE)]
    named += (path for layer in local for block in layer.blocks() for path in _named_files(workspace.folder, block))
    return sorted(set(map(os.path.realpath, [*paths, *filter(os.path.isfile, named)])))


def _named_files(folder: str, block: Block) -> Iterator[str]:
    named = [each for each in named_in(block) if not each.optional]
    skills = [setting for entry in block.skills for setting in (entry.source, *(entry.overrides or {}).values())]
    for name in (setting.value for setting in (*(each.setting for each in named), *skills)):
        if name and not is_url(name):
            yield (path := os.path.join(folder, name))
            yield from _files_below(path)
    # A script may source or import its like from beside it, often from a `lib/` that an ordinary rule ignores.
    for script in (posixpath.normpath(each.setting.value) for each in named if each.role == "script"):
        if (parent := posixpath.dirname(script)) and (ending := posixpath.splitext(script)[1]):
            yield from (path for path in _files_below(os.path.join(folder, parent)) if path.endswith(ending))


def _files_below(folder: str) -> Iterator[str]:
    """Hidden files and installed packages are ignored on purpose."""
    for name, entry in walk(folder) if os.path.isdir(folder) else ():
        if not any(part in LITTER or part == "node_modules" or part.startswith(".") for part in name.split("/")):
            yield entry.path


def _left_out(run: AgentsRun, checkout: Checkout, paths: Iterable[str], hint: str = "") -> Iterator[Problem]:
    by_rule: dict[IgnoreRule, list[str]] = {}
    for path, rule in checkout.ignoring_rules(path for path in paths if is_within(path, checkout.root)).items():
        by_rule.setdefault(rule, []).append(path)
    for rule, ignored in by_rule.items():
        if is_within(rule.file, git_path(run.cache.folder)):
            is_ours = os.path.dirname(rule.file) == git_path(run.cache.folder)
            fix = _VENDOR if is_ours else "the rule is itself a locked file, so add these with `git add --force`"
        else:
            fix = hint or _readmission(checkout, rule, ignored)
        message = f"the rule `{rule.pattern}` keeps git from committing what a run needs"
        at = Position(shown(rule.file), rule.line)
        yield Problem("git-ignores", message, at, hint or fix, details=tuple(map(shown, ignored)))


def _readmission(checkout: Checkout, rule: IgnoreRule, paths: list[str]) -> str:
    """Say which lines admit the paths. To delete the rule might admit secrets too."""
    is_committed = os.path.basename(rule.file) == ".gitignore" and is_within(rule.file, checkout.root)
    home = os.path.dirname(rule.file) if is_committed else checkout.root
    inner = [os.path.relpath(path, home).replace(os.sep, "/") for path in paths]
    # git does not look inside an ignored folder, so the line must name the outermost one.
    hidden = checkout.ignoring_rules(os.path.join(home, folder) for folder in folders_of(inner))
    tops = {next((top for top in folders_of([path]) if os.path.join(home, top) in hidden), path) for path in inner}
    lines = " and ".join("`!/" + re.sub(r"[\\*?[]", r"\\\g<0>", top) + "`" for top in sorted(tops))
    return f"add {lines} at the end of {shown(os.path.join(home, '.gitignore'))}"


def _converted(run: AgentsRun, checkout: Checkout, paths: list[str]) -> Iterator[Problem]:
    by_rule: dict[tuple[str, Position], list[str]] = {}
    for path, values in checkout.attributes(paths, _ATTRIBUTES).items():
        if name := _converting_attribute(path, values):
            setting = name if values[name] == "set" else f"{name}={values[name]}"
            by_rule.setdefault((setting, _rule_that_sets(checkout, path, setting)), []).append(shown(path))
    for (setting, at), converted in by_rule.items():
        hint = "delete that rule" if run.vendored.exists() else _VENDOR
        if is_within(os.path.abspath(at.file), os.path.join(git_path(run.cache.folder), "resources")):
            hint = "the rule is itself a locked file: have it dropped upstream, or run `sendlock vendor --remove`"
        message = f"the attribute `{setting}` makes git convert files whose exact bytes are locked"
        yield Problem("git-converts", message, at, hint, details=tuple(converted))


def _converting_attribute(path: str, values: Mapping[str, str]) -> str | None:
    """The attribute under which a checkout would differ from the file as it is."""
    given = [name for name in _ATTRIBUTES if values.get(name, "unset") != "unset"]
    if not given:
        return None
    data, kind = read_bytes(path), values.get("text") or values.get("crlf")
    is_text = kind != "unset" and not (kind == "auto" and b"\0" in data)
    is_crlf, has_crlf = values.get("eol") == "crlf", b"\r\n" in data
    changes_lines = is_text and (data.count(b"\n") > data.count(b"\r\n") if is_crlf else has_crlf)
    converts = {"filter": True, "working-tree-encoding": True, "ident": b"$Id" in data}
    return next((name for name in given if converts.get(name, changes_lines)), None)


def _rule_that_sets(checkout: Checkout, path: str, setting: str) -> Position:
    """git does not say where an attribute comes from, so its files are searched in its own order of precedence."""
    names = checkout.relative(path).split("/")
    folders = ["/".join(names[:depth]) for depth in reversed(range(len(names)))]
    files = [("", checkout.own_file("info/attributes"))]
    files += ((folder, os.path.join(checkout.root, folder, ".gitattributes")) for folder in folders)
    for folder, file in files:
        with suppress(OSError):
            lines = enumerate(map(bytes.split, read_bytes(file).splitlines()), 1)
            patterns = [(number, words[0]) for number, words in lines if setting.encode() in words[1:]]
            for number, pattern in reversed(patterns):
                if PathPattern(os.fsencode(folder), pattern).matches(list(map(os.fsencode, names))):
                    return Position(shown(os.path.normpath(file)), number)
    return Position("core.attributesFile")
