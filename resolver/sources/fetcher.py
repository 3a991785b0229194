"""Answers the graph's wants, under the rules on what may be trusted.

For what is locked, the digest comes from the lock and the bytes from anywhere. Everything else is derived from a
commit id through git's objects, or asked of the origin.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from lockfiles.digests import is_commit
from lockfiles.model import Resource
from resolver.content import Content
from resolver.graph.wants import Steps, Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location, locate
from resolver.manifest.versions import abbreviates
from resolver.problems import Problem
from resolver.sources.git.commits import Answer, Reading
from resolver.sources.git.lineage import Lineage
from resolver.sources.origins import Origins
from resolver.sources.trust import Pins, Ref, Trust, ref_of

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class Supply:
    """One manifest's view of the world. With no `origins`, only `nearby` serves."""

    def __init__(
        self,
        origins: Origins | None,
        pins: Pins,
        trust: Trust,
        allowed: AllowList,
        nearby: Callable[[str, bool], Content | None] = lambda digest, is_tree: None,
    ) -> None:
        self.commits = {
            ref: commit for ref, commit in pins.commits.items() if trust.refs or abbreviates(ref[1], commit)
        }
        """The one commit that each ref has in this project. A locked short id keeps its commit in an update too."""
        self.diverged: dict[Ref, str] = {}
        """The tip of each ref that keeps its locked commit because the tip does not descend from it."""
        self.rewritable: Collection[str] = ()
        """The repositories whose refs move even if they have diverged."""
        self.on_commit: Callable[[Location, str], None] = lambda location, commit: None
        """Told of each commit that is about to be read."""
        self._origins = origins
        self._pins = pins
        self._trust = trust
        self._allowed = allowed
        self._nearby = nearby
        self._answers: dict[Want, Answer | None] = {}
        self._resolving: dict[Ref, list[Callable[[str | Problem], None]]] = {}
        self._on_disk = cache(self._find_on_disk)
        if origins and origins.bundles:
            origins.bundles.expect(pins.resources.values())

    def run[T](self, tasks: Sequence[Steps[T]]) -> list[T]:
        """Drive all tasks together, so that what they want from one commit travels in one request."""
        results: dict[int, T] = {}
        ready: deque[tuple[int, Sequence[Want] | None]] = deque((index, None) for index in range(len(tasks)))
        blocked: list[tuple[int, Sequence[Want]]] = []
        while ready or blocked:
            while ready:
                index, wants = ready.popleft()
                try:
                    wants = tasks[index].send(wants and [self._answers[want] for want in wants])  # type: ignore[arg-type]
                except StopIteration as finished:
                    results[index] = finished.value
                    continue
                self.request(wants)
                (ready if self._has(wants) else blocked).append((index, wants))
            if blocked and not (self._origins and self._origins.step()):
                raise AssertionError("a want was never answered")
            waiting, blocked = blocked, []
            for task in waiting:
                (ready if self._has(task[1]) else blocked).append(task)
        return [results[index] for index in range(len(tasks))]

    def get(self, wants: Sequence[Want]) -> list[Answer]:
        def task() -> Steps[list[Answer]]:
            return list((yield wants))

        return self.run([task()])[0]

    def request(self, wants: Iterable[Want]) -> None:
        """Start on these without waiting. The caller has checked them against the allow-list."""
        for want in wants:
            if want not in self._answers:
                self._answers[want] = None
                self._start(want)

    def commit_of(self, location: Location, remote: Remote) -> str:
        """The commit that the location's ref is to have. This may ask the origin, so it runs on a worker."""
        ref = ref_of(location)
        if commit := location.ref if is_commit(location.ref) else self.commits.get(ref):
            return commit
        tip = remote.resolve(location.ref)
        locked = self._pins.commits.get(ref, tip)
        if locked == tip or location.repository in self.rewritable or not remote.may_move(location.ref):
            return tip
        if Lineage(remote, locked, [tip]).descends(tip, locked):
            return tip
        self.diverged[ref] = tip
        return locked

    def _has(self, wants: Iterable[Want]) -> bool:
        return all(map(self._answers.__getitem__, wants))

    def _start(self, want: Want) -> None:
        location = locate(want.url)
        locked = self._pins.resources.get((want.url, want.is_tree))
        is_trusted = self._trust.digests or (self._trust.downloads and locked and not locked.commit)
        binds = bool(locked and is_trusted and want.pin in ("", locked.sha256))
        if location and locked and locked.commit and not is_commit(location.ref):
            binds = binds and self.commits.get(ref_of(location)) == locked.commit
        settle = partial(self._settle, want, locked if binds else None)
        guess = partial(self._on_disk, locked.sha256 if locked else want.pin, want.is_tree)
        if locked and binds and (content := guess()):
            self._take(want, locked, content)
        elif not binds and not self._trust.extends:
            self._answers[want] = Problem("stale-lock", f"{want.url} is not in the lock", hint="run `sendlock lock`")
        elif self._origins is None:
            settle(Problem("offline", ""))
        else:
            ask = partial(self._ask_origin, self._origins, want, guess, settle)
            if locked and binds:
                self._origins.recall(locked.sha256, want.is_tree, partial(self._take, want, locked), ask)
            else:
                ask()

    def _take(self, want: Want, locked: Resource, content: Content) -> None:
        self._answers[want] = content._replace(commit=locked.commit, executable=locked.executable)

    def _ask_origin(
        self, origins: Origins, want: Want, guess: Callable[[], Content | None], then: Callable[[Answer], None]
    ) -> None:
        if location := locate(want.url):
            self._derive(origins, want, Reading(location, want.is_tree, self._allowed, guess, then))
        else:
            origins.download(want.url, self._allowed, then)

    def _derive(self, origins: Origins, want: Want, reading: Reading) -> None:
        def answered(answer: Answer) -> None:
            # Any web server may have `/raw/` in a path without being a forge.
            plain_host = reading.location.host not in ("github.com", "gitlab.com") and not want.is_tree
            if isinstance(answer, Problem) and answer.code == "no-repository" and plain_host:
                origins.download(
                    want.url, self._allowed, lambda file: reading.then(file if isinstance(file, Content) else answer)
                )
            else:
                reading.then(answer)

        def resolved(commit: str | Problem) -> None:
            if isinstance(commit, Problem):
                answered(commit)
            else:
                self.on_commit(reading.location, commit)
                origins.read(commit, reading._replace(then=answered))

        self._resolve(origins, reading.location, resolved)

    def _resolve(self, origins: Origins, location: Location, then: Callable[[str | Problem], None]) -> None:
        def arrived(commit: str | Problem) -> None:
            if isinstance(commit, str):
                self.commits[ref] = commit
            for callback in self._resolving.pop(ref):
                callback(commit)

        ref = ref_of(location)
        if commit := location.ref if is_commit(location.ref) else self.commits.get(ref):
            then(commit)
        elif ref in self._resolving:
            self._resolving[ref].append(then)
        else:
            self._resolving[ref] = [then]
            origins.ask(location, self._allowed, partial(self.commit_of, location), arrived)

    def _find_on_disk(self, digest: str, is_tree: bool) -> Content | None:
        if not digest:
            return None
        return self._nearby(digest, is_tree) or (
            self._origins.store.content(digest, is_tree) if self._origins else None
        )

    def _settle(self, want: Want, locked: Resource | None, answer: Answer) -> None:
        if isinstance(answer, Content):
            if locked and answer.digest != locked.sha256:
                message = f"the lock gives {want.url} the digest {locked.sha256}, but its origin gives {answer.digest}"
                hint = "find out who changed the lock; `sendlock lock --update` takes the origin's word"
                answer = Problem("lock-mismatch", message, hint=hint)
        elif answer.code != "offline":
            answer = answer._replace(message=f"cannot fetch {want.url}: {answer.message}")
        elif locked:
            hint = "run `sendlock fetch` with the network, or pass --cache-from"
            answer = Problem("not-cached", f"{want.url} is locked but missing from the cache, or damaged", hint=hint)
        else:
            message = f"could not check {want.url}: we are offline, and the store holds no proof of it"
            answer = Problem("unproved", message, hint="run it once without --offline, or pass --cache-from")
        if self._origins and isinstance(answer, Problem) and answer.code in ("not-cached", "unproved"):
            self._origins.lacking[want.url] = answer.code
        self._answers[want] = answer
