"""A vendored `.fullsend-cache/`: one that is committed, so that a workflow which takes no extra step finds it.

Its `.gitignore` marks it as vendored, and admits to git exactly the entries that the lock lists.
"""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress

from resolver.agents.cache import NOTES_TO_GIT, FullsendCache, render_index
from resolver.files import is_real_folder, read_bytes, read_if_possible, shown
from resolver.problems import Position, error
from resolver.store.checkout import Checkout
from resolver.store.litter import FILE_MANAGER_NOTES
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX
from resolver.transaction import Transaction

_MARK = b"# Vendored by sendlock."
_ENTRIES = CACHE_ENTRIES.removeprefix(CACHE_DIR)
_INDEX = os.path.basename(URL_INDEX)
_IGNORE_RULES = (
    f"{_MARK.decode()} It rewrites this file; `sendlock vendor --remove` undoes the vendoring.",
    "# What fullsend writes here in use is ignored. The locked files are not, whatever other ignore files say.",
    "*",
    *(f"!/{name}" for name in (".gitattributes", ".gitignore", _INDEX, "resources/", "resources/sha256/")),
    *(f"!{_ENTRIES}/*/{name}" for name in ("metadata.json", "content", "tree/", "tree/**")),
    *sorted({"__pycache__/", "._*", *FILE_MANAGER_NOTES}),
)
_ATTRIBUTES = (
    b"# Digests are of exact bytes, so git must convert nothing here.\n"
    b"* -text !eol -filter -ident !working-tree-encoding -export-ignore -export-subst linguist-vendored\n"
)


class VendoredCache:
    """The files that make a cache a vendored one. `fullsend run` reads the cache, and `fullsend dispatch` the link."""

    def __init__(self, cache: FullsendCache) -> None:
        self._cache = cache
        self._home = os.path.dirname(cache.folder)
        self._link_target = f"{os.path.basename(self._home)}/{CACHE_DIR}"
        is_repository = os.path.exists(os.path.join(self._home, ".git"))
        self.link = None if is_repository else os.path.join(os.path.dirname(self._home), CACHE_DIR)
        """Where `fullsend dispatch` looks for its cache. None if that lies outside the repository."""

    def exists(self) -> bool:
        """Whether the project is vendored. A deleted cache still is, as long as git tracks its link."""
        if os.path.lexists(self._cache.folder):
            return is_real_folder(self._cache.folder) and _MARK in (self._read(".gitignore") or b"")
        return self.link is not None and self.has_link() and self._is_tracked(self.link)

    def is_committed(self) -> bool:
        """Whether the project is vendored, or has committed its cache by hand."""
        may_be_tracked = is_real_folder(self._cache.folder) and self._read(".gitignore") is None
        return self.exists() or (may_be_tracked and self._is_tracked(self._cache.folder))

    def has_link(self) -> bool:
        """Where git makes no links, as often on Windows, it checks one out as a file that holds the target."""
        with suppress(OSError):
            if self.link and os.path.islink(self.link):
                return os.path.normpath(os.readlink(self.link)) == os.path.normpath(self._link_target)
            return self.link is not None and read_bytes(self.link) == self._link_target.encode()
        return False

    def lacks_link(self) -> bool:
        """A vendored `.fullsend` that was copied out of its checkout, as into an image, does without the link."""
        is_copy = self.exists() and not Checkout.around(os.path.realpath(self._home))
        return self.link is not None and not self.has_link() and not is_copy

    def stale_notes(self, entries: Mapping[str, bool]) -> dict[str, bytes]:
        """The right text of each note to git that lacks it. `entries` says of each locked digest if it is a folder."""
        rules = [*_IGNORE_RULES]
        for digest, is_tree in sorted(entries.items()):
            rules.append(f"!{_ENTRIES}/{digest}/")
            if is_tree and (content := self._cache.content(digest, is_tree)) and any(map(_is_ignored, content.files)):
                rules.append(f"!{_ENTRIES}/{digest}/tree/**")
        return self._differing({".gitignore": "\n".join([*rules, ""]).encode(), ".gitattributes": _ATTRIBUTES})

    def require_room(self) -> None:
        """Raises SendlockError if something that sendlock did not write is in the way."""
        if os.path.islink(self._cache.folder):
            message = "it is a link, so a commit would hold none of the cached files"
            raise error("cannot-vendor", message, Position(shown(self._cache.folder)), hint="delete the link")
        if self.link and os.path.lexists(self.link) and not self.has_link():
            message = f"`fullsend dispatch` needs a link to {self._link_target} here"
            hint = "delete it, if it is only a cache that `fullsend dispatch` left"
            raise error("cannot-vendor", message, Position(shown(self.link)), hint=hint)

    def stage(self, transaction: Transaction, entries: Mapping[str, bool], index: Mapping[str, str]) -> list[str]:
        """Make the cache hold these entries and keys and no others. Returns the paths that this changes."""
        self.require_room()
        files = self.stale_notes(entries) | (self._differing({_INDEX: render_index(index)}) if index else {})
        for path, data in files.items():
            transaction.write(path, data, 0o666)
        doomed = self._cache.folders_except(entries)
        if not index and self._read(_INDEX) is not None:
            doomed.append(os.path.join(self._cache.folder, _INDEX))
        for path in doomed:
            transaction.delete(path)
        changed = [self._cache.folder] if files or doomed or self._cache.was_filled else []
        if self.link and self.lacks_link():
            transaction.link(self.link, self._link_target)
            changed.append(self.link)
        return changed

    def stage_removal(self, transaction: Transaction) -> list[str]:
        """Make the cache an ignored one again. Returns the paths that this changes."""
        changed = []
        if is_real_folder(self._cache.folder) and self.is_committed():
            for path, data in self._differing(NOTES_TO_GIT).items():
                transaction.write(path, data, 0o666)
            changed.append(self._cache.folder)
        if self.link and self.has_link():
            transaction.delete(self.link)
            changed.append(self.link)
        return changed

    def set_modes(self, files: Iterable[str], executable: set[str]) -> None:
        """fullsend makes scripts executable whenever it runs, which git would show as a change unless they are."""
        for path in files:
            mode = os.lstat(path).st_mode
            if stat.S_ISREG(mode) and bool(mode & stat.S_IXUSR) != (path in executable):
                os.chmod(path, mode | stat.S_IXUSR if path in executable else mode & ~0o111)

    def _differing(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        return {
            os.path.join(self._cache.folder, name): data for name, data in files.items() if self._read(name) != data
        }

    def _read(self, name: str) -> bytes | None:
        return read_if_possible(os.path.join(self._cache.folder, name))

    def _is_tracked(self, path: str) -> bool:
        checkout = Checkout.around(os.path.realpath(self._home))
        return checkout is not None and bool(checkout.tracked_in(git_path(path)))


def git_path(path: str) -> str:
    """The path by which git knows a file or a link: its folders are real, and its last name stays."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _is_ignored(path: str) -> bool:
    """Whether the rules against litter would catch a locked file."""
    names = path.split("/")
    return any(name in FILE_MANAGER_NOTES or name == "__pycache__" or name.startswith("._") for name in names)
