"""Reading the files that a manifest names, from the user's disk or from what was fetched."""

import os
import posixpath
from typing import Literal, NamedTuple

from lockfiles.digests import file_digest
from resolver.content import MAX_FILE_BYTES, MAX_TREE_BYTES, MAX_TREE_FILES, Blob, Content, check_paths, limit_exceeded
from resolver.files import is_executable, shown, walk
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problems, SendlockError, error
from resolver.project import FULLSEND_DIR
from resolver.store.checkout import Checkout
from resolver.store.litter import FILE_MANAGER_NOTES

Folder = Literal["plain", "scripts", "overridden skill", "plugin", "repository skill"]

LITTER = frozenset({".git", "__pycache__", *FILE_MANAGER_NOTES})
_NO_LINKS = {
    "overridden skill": 'skill tree contains a symlink at "{}"; overridden skills',
    "plugin": 'plugin contains a symlink at "{}"; plugins',
}


class File(NamedTuple):
    body: bytes | Blob
    """A Blob need not be in memory."""
    executable: bool = False
    label: str = ""
    """How messages name the file: a local path, or a URL."""
    origins: tuple[str, ...] = ()
    """The real paths of the local files that its bytes come from. No copy may be less private than these."""

    @property
    def data(self) -> bytes:
        return bytes(self.body)

    @property
    def digest(self) -> str:
        return self.body.digest if isinstance(self.body, Blob) else file_digest(self.body)

    @property
    def size(self) -> int:
        return self.body.size if isinstance(self.body, Blob) else len(self.body)


def fetched_file(url: str, content: Content) -> File:
    return File(content.blob, bool(content.executable), url)


def fetched_folder(url: str, content: Content) -> dict[str, File]:
    executable, prefix = set(content.executable), url.rstrip("/")
    return {path: File(blob, path in executable, f"{prefix}/{path}") for path, blob in content.files.items()}


def checkout_of(folder: str) -> str:
    """The root of the repository that holds a manifest's folder."""
    if checkout := Checkout.around(folder):
        return checkout.root
    return os.path.dirname(folder) if os.path.basename(folder) == FULLSEND_DIR else folder


def read_file(workspace: Workspace, name: str, at: Position) -> File:
    """Read one local file. A link is followed only within the repository."""
    _require_in_checkout(workspace, name, at)
    if os.path.isdir(workspace.path(name)):
        raise error("not-a-file", f"{workspace.label(name)} is a folder, not a file", at, hint="name a file in it")
    return _load(workspace, name, at)


def read_override(workspace: Workspace, name: str, key: str, at: Position) -> File:
    """The file for the override `key`. It lies in the workspace, and may be a link only to a file beside it."""
    name = posixpath.normpath(os.path.relpath(name, workspace.folder) if os.path.isabs(name) else name)
    real = workspace.real(name)
    if real is not None and posixpath.dirname(real) == posixpath.dirname(name):
        return read_file(workspace, name, at)
    subject = f'override "{key}": reading override source: {workspace.label(name)}'
    hint = "commit the file itself at the path named here"
    if name.startswith("../"):
        raise error("outside-directory", f"{subject} lies outside {shown(workspace.folder)}", at, hint=hint)
    target = shown(os.path.realpath(workspace.path(name)))
    raise error("symlink", f"{subject} resolves through a symlink to {target}", at, hint=hint)


def read_folder(
    workspace: Workspace, name: str, at: Position, kind: Folder = "plain", max_files: int = MAX_TREE_FILES
) -> dict[str, File]:
    """Read every file of a local folder, sorted. A link must stay in the folder, or for scripts in the repository."""
    name = posixpath.normpath(name)
    _require_in_checkout(workspace, name, at)
    folder, label = os.path.realpath(workspace.path(name)), workspace.label(name)
    if not os.path.isdir(folder):
        if os.path.exists(folder):
            raise error("not-a-folder", f"{label} is a file, not a folder", at, hint="name the folder that holds it")
        raise _missing(workspace, name, at)
    entries = {path: entry for path, entry in walk(folder) if LITTER.isdisjoint(path.split("/"))}
    if len(entries) > max_files:
        raise placed(limit_exceeded(label, f"{max_files:,} files"), at)
    if sum(entry.stat(follow_symlinks=False).st_size for entry in entries.values()) > MAX_TREE_BYTES:
        raise placed(limit_exceeded(label, f"{MAX_TREE_BYTES >> 20} MiB"), at)
    if kind == "repository skill":
        # It is only looked at, never copied, so a link in it is no fault.
        entries = {path: entry for path, entry in entries.items() if entry.is_file(follow_symlinks=False)}
    links = sorted(path for path, entry in entries.items() if entry.is_symlink())
    files = {path: _load(workspace, f"{name}/{path}", at) for path in sorted(entries.keys() - links)}
    problems = Problems()
    linked: dict[str, File] = {}
    for link in links:
        with problems:
            if kind in _NO_LINKS:
                message = f"{_NO_LINKS[kind].format(link)} must contain only regular files and directories"
                raise error("symlink", message, at, hint="replace the symlink with a regular file")
            if kind == "scripts" and os.path.isfile(entries[link]):
                linked[link] = read_file(workspace, f"{name}/{link}", at)
            elif kind == "scripts":
                linked |= {f"{link}/{path}": f for path, f in read_folder(workspace, f"{name}/{link}", at).items()}
            else:
                linked |= _follow(link, folder, files, f"{label}/{link}", at)
    problems.raise_errors()
    return checked(files | linked, at)


def checked(files: dict[str, File], at: Position) -> dict[str, File]:
    """The files, sorted, if their paths are safe to write anywhere."""
    files = dict(sorted(files.items()))
    try:
        check_paths(files)
    except SendlockError as failure:
        raise placed(failure, at) from None
    return files


def placed(failure: SendlockError, at: Position) -> SendlockError:
    return SendlockError(*(problem._replace(at=at) for problem in failure.problems))


def _follow(link: str, folder: str, files: dict[str, File], label: str, at: Position) -> dict[str, File]:
    """Return copies of what the link leads to. They come from `files`, so nothing outside the folder is opened."""
    target = os.path.relpath(os.path.realpath(os.path.join(folder, link)), folder).replace(os.sep, "/")
    copies = {link + path[len(target) :]: file for path, file in files.items() if f"{path}/".startswith(f"{target}/")}
    if not copies:
        message = f"{label} is a symlink that leads to no file inside its folder"
        raise error("symlink", message, at, hint="replace the symlink with a regular file")
    return copies


def _load(workspace: Workspace, name: str, at: Position) -> File:
    blob = workspace.blob(name, MAX_FILE_BYTES)
    if blob is None:
        raise _missing(workspace, name, at)
    origins = () if name in workspace.edits else (os.path.realpath(workspace.path(name)),)
    executable = any(is_executable(os.stat(path)) for path in origins)
    return File(blob, executable, workspace.label(name), origins)


def _require_in_checkout(workspace: Workspace, name: str, at: Position) -> None:
    """Refuse a path that a link leads out of the repository. A path that is written as leading out is allowed."""
    if "\0" in name:
        raise _missing(workspace, name, at)
    if workspace.real(name) is not None:
        return
    root, path = (
        os.path.join(checkout_of(workspace.folder), ""),
        os.path.join(os.path.abspath(workspace.path(name)), ""),
    )
    real = os.path.join(os.path.realpath(path), "")
    if path.startswith(root) and not real.startswith(os.path.join(os.path.realpath(root), "")):
        message = f"{workspace.label(name)} resolves through a symlink to {shown(real)}, outside the repository"
        raise error("symlink", message, at, hint="commit the content itself at the path named here")


def _missing(workspace: Workspace, name: str, at: Position) -> SendlockError:
    hint = f"create it, or correct the path, which starts at {shown(workspace.folder)}"
    return error("not-found", f"{workspace.label(name)}: no such file or directory", at, hint=hint)
