"""Whether moving a pin changes the files that are used: its own, and for a harness all that it names by path."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lockfiles.model import TREE_KINDS, Kind
from resolver.agents.harness_reader import parse_layer
from resolver.agents.inherited import inherited_uses, path_problem
from resolver.content import Content
from resolver.graph.wants import Steps, Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Origin
from resolver.manifest.urls import parse_url
from resolver.pins.status import FileChange
from resolver.problems import Problem, SendlockError
from resolver.sources.fetcher import Fetcher
from resolver.sources.origins import Origins


class PinRequest(NamedTuple):
    """A file or folder to read. The caller has checked `url` against the allow-list."""

    url: str
    kind: Kind
    pin: str = ""
    """The expected digest, which only helps to find the bytes in the store."""


class Used(NamedTuple):
    """The files that a pin brings in at one commit."""

    digest: str
    """The digest of the pinned file or folder itself."""
    files: Mapping[str, tuple[str, bool]]
    """By path, each file's digest and whether it is executable."""


def read_all(
    origins: Origins, allowed: AllowList, requests: Iterable[PinRequest], *, whole: bool = False
) -> dict[PinRequest, Used | Problem]:
    """Fetch the requests together, each once, without trusting any lock."""
    distinct = list(dict.fromkeys(requests))
    supply = Fetcher.unlocked(origins, allowed, whole=whole)
    supply.plugins.update(request.url for request in distinct if request.kind == "plugin")
    answers = supply.run([_read(request, allowed) for request in distinct])
    return dict(zip(distinct, answers, strict=True))


def _read(request: PinRequest, allowed: AllowList) -> Steps[Used | Problem]:
    url, kind = request.url, request.kind
    (content,) = yield [Want(url, kind in TREE_KINDS, request.pin)]
    if isinstance(content, Problem):
        return content
    files = dict(files_of(url, content))
    try:
        wants = _inherited(url, content, allowed) if kind == "harness" else []
    except SendlockError as failure:
        return failure.problems[0]
    for want, answer in zip(wants, (yield wants) if wants else (), strict=True):
        if isinstance(answer, Problem):
            return answer
        files.update(files_of(want.url, answer))
    return Used(content.digest, files)


def differences(old: Used | Problem | None, new: Used) -> tuple[FileChange, ...] | None:
    if not isinstance(old, Used):
        return None
    return tuple(
        FileChange(path, "added" if path not in old.files else "modified" if path in new.files else "removed")
        for path in sorted({path for path, _ in old.files.items() ^ new.files.items()})
    )


def _inherited(url: str, harness: Content, allowed: AllowList) -> list[Want]:
    layer = parse_layer(harness.data, Origin.remote(url), url)
    uses = [use for forge in sorted(layer.forge) or [""] for use in inherited_uses(layer, forge)]
    for use in uses:
        if problem := path_problem(use, layer.origin.root):
            raise SendlockError(problem)
        allowed.require(use.want.url, use.at)
    return list(dict.fromkeys(use.want for use in uses))


def files_of(url: str, content: Content) -> Iterator[tuple[str, tuple[str, bool]]]:
    path = parse_url(url).path
    if not content.files:
        yield path, (content.digest, bool(content.executable))
    for name, blob in content.files.items():
        yield posixpath.join(path, name), (blob.digest, name in content.executable)
