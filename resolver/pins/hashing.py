"""`hash`: the digest that pins a file or folder, local or remote."""

import os
from typing import NamedTuple

from resolver.content import MAX_TREE_BYTES, Content
from resolver.files import read_bytes
from resolver.problems import Position, Problem, SendlockError, error
from resolver.project import SKILLS_MANIFEST, PathArgument, Project
from resolver.store.drift import IRREGULAR, read_folder


class Hashed(NamedTuple):
    digest: str
    is_tree: bool
    url: str = ""
    """For a URL, the commit-pinned form to write in a manifest."""
    commit: str = ""
    warnings: tuple[Problem, ...] = ()


def hash_of(project: Project, target: PathArgument) -> Hashed:
    """Needs no manifest, and no allow-list applies: the URL is the caller's own. Raises SendlockError."""
    text = os.fspath(target)
    return _hash_url(project, text) if "://" in text else _hash_path(text)


def _hash_url(project: Project, url: str) -> Hashed:
    from resolver.manifest.allowlist import AllowList
    from resolver.manifest.urls import RAW_HOST, host_of, parse_url
    from resolver.pins.locating import Pasted, PinnedUrl, pin_urls
    from resolver.pipeline.context import Context

    # A renamed repository redirects within its forge.
    hosts = {
        host_of(url),
        parse_url(url).host,
        *(("github.com", RAW_HOST) if host_of(url) in ("github.com", RAW_HOST) else ()),
    }
    allowed = AllowList(f"https://{host}/" for host in hosts)
    with Context(project, hold=()) as context:

        def pin(*, whole: bool) -> PinnedUrl | Problem:
            return pin_urls(context.origins, [Pasted(url.partition("#")[0], whole=whole)], allowed)[0]

        plain = pin(whole=False)
        may_differ = plain.code in ("symlink", "not-found") if isinstance(plain, Problem) else plain.has_gaps
        whole = pin(whole=True) if may_differ else plain
    is_for_skills = bool(project.skills_dir) and not project.fullsend_dir
    is_only_whole = isinstance(plain, Problem) and bool(project.skills_dir or not project.fullsend_dir)
    pinned, other, user = (
        (whole, plain, "a harness") if is_for_skills or is_only_whole else (plain, whole, SKILLS_MANIFEST)
    )
    if isinstance(pinned, Problem):
        raise SendlockError(pinned)
    warnings = list(context.warnings)
    if isinstance(other, PinnedUrl) and other.digest != pinned.digest:
        message = f"it holds Git LFS files or submodules, so its pin in {user} is #sha256={other.digest}"
        warnings.append(Problem("incomplete-skill", message, severity="note"))
    return Hashed(pinned.digest, pinned.is_tree, pinned.url, pinned.commit, tuple(warnings))


def _hash_path(path: str) -> Hashed:
    if not os.path.isdir(path):
        try:
            return Hashed(Content.of_file(read_bytes(path, MAX_TREE_BYTES)).digest, is_tree=False)
        except OSError as failure:
            hint = "name a file, a folder or an https:// URL"
            raise error("unreadable-file", f"cannot read it: {failure.strerror}", Position(path), hint=hint) from None
    files = {name: blob for name, blob in read_folder(path).items() if ".git" not in name.split("/")}
    if irregular := sorted(name for name, blob in files.items() if blob is IRREGULAR):
        at, hint = Position(os.path.join(path, irregular[0])), "a pinned folder holds only regular, readable files"
        raise error("unreadable-file", "it is a link or a special file, or cannot be read", at, hint=hint)
    if not files:
        hint = "name a readable folder with files in it"
        raise error("not-found", "the folder holds no files", Position(path), hint=hint)
    return Hashed(Content.of_tree(files).digest, is_tree=True)
