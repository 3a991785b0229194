"""Answers the graph's wants, under the rules on what may be trusted.

For what is locked, the digest comes from the lock and the bytes from anywhere. Everything else is derived from a
commit id through git's objects, or asked of the origin.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from lockfiles.model import Resource
from resolver.content import MAX_PLUGIN_FILES, MAX_TREE_FILES, Content, Gap
from resolver.graph.wants import Steps, Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Address, Download, Location, Publication, RemoteAddress, parse_url
from resolver.manifest.versions import abbreviates
from resolver.problems import Problem, SendlockError
from resolver.sources.git.dates import old_enough_commit
from resolver.sources.git.lineage import Lineage
from resolver.sources.interface import Answer, Listing, SourceReading, Then
from resolver.sources.origins import Origins
from resolver.sources.trust import UPDATED, Pins, Ref, Trust, ref_of

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class Fetcher:
    """Fetches for one manifest, under its lock and its allow-list. With no `origins`, only `nearby` has content.

    With `whole`, symlinks, Git LFS pointers and submodules give way to what they stand for, except in a resource that
    stays as it was locked without them.
    """

    def __init__(
        self,
        origins: Origins | None,
        pins: Pins,
        trust: Trust,
        allowed: AllowList,
        nearby: Callable[[str, bool], Content | None] = lambda digest, is_tree: None,
        *,
        whole: bool = False,
    ) -> None:
        self.commits = {
            ref: commit for ref, commit in pins.commits.items() if trust.refs or abbreviates(ref.name, commit)
        }
        """The commit that each ref has in this project. A locked short id keeps its commit in an update too."""
        self.held: dict[str, str] = {}
        """By URL, the commits that count before `commits`: a skill stays where it is while its branch moves on."""
        self.ancestors: Mapping[Ref, Sequence[str]] = {ref: [commit] for ref, commit in pins.commits.items()}
        """The locked commits that each ref's tip must descend from, if the ref is to move."""
        self.diverged: dict[Ref, str] = {}
        """The tip of each ref that keeps its locked commit because the tip does not descend from it."""
        self.rewritable: Collection[str] = ()
        """The repositories whose refs move even if they have diverged."""
        self.cutoff: int | None = None
        """The latest date of a commit that a branch or a range may move to."""
        self.plugins = {url for (url, _), resource in pins.resources.items() if resource.name}
        """The URLs of plugins, which alone have a name in the lock. With `whole`, those may have more files."""
        self.on_commit: Callable[[Location, str], None] = lambda location, commit: None
        """A callback for each commit that is about to be read."""
        self._origins = origins
        self._pins = pins
        self._trust = trust
        self._allowed = allowed
        self._nearby = nearby
        self._whole = whole
        self._answers: dict[Want, Answer | None] = {}
        self._recalled: set[str] = set()
        """The URLs whose content was found by its locked digest, and not derived."""
        self._resolving: dict[Ref, list[Then[str]]] = {}
        self._on_disk = cache(self._find_on_disk)
        if origins and origins.bundles:
            origins.bundles.expect(pins.resources.values())

    @classmethod
    def unlocked(cls, origins: Origins, allowed: AllowList, *, whole: bool = False) -> Fetcher:
        """Return a fetcher that takes no lock's word for anything."""
        return cls(origins, Pins({}, {}), UPDATED, allowed, whole=whole)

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
            for index, wants in waiting:
                (ready if self._has(wants) else blocked).append((index, wants))
        return [results[index] for index in range(len(tasks))]

    def get(self, wants: Sequence[Want]) -> list[Answer]:
        def task() -> Steps[list[Answer]]:
            return list((yield wants))

        return self.run([task()])[0]

    def request(self, wants: Iterable[Want]) -> None:
        """Start fetching the wants, without waiting. The caller has checked them against the allow-list."""
        for want in wants:
            if want not in self._answers:
                self._answers[want] = None
                self._start(want)

    def list_trees[T](self, looks: Sequence[tuple[Address, Callable[[Listing], T | Problem]]]) -> list[T | Problem]:
        """Return what each function finds in the folders of its address's source, at the address's ref."""
        origins = self._origins
        assert origins

        def start(address: Address, look: Callable[[Listing], T | Problem], then: Then[T]) -> None:
            list_tree = origins.source(address).list_tree
            self._at_commit(
                origins, address, lambda commit: list_tree(address, commit, self._allowed, look, then), then
            )

        return origins.gather([partial(start, address, look) for address, look in looks])

    def kept(self, url: str, *, is_tree: bool) -> Resource | None:
        """Return the lock's resource for a URL, unless this run updates it."""
        return self._pins.resources.get((url, is_tree)) if self._trust.refs or url in self.held else None

    def gaps(self, url: str, content: Content) -> tuple[Gap, ...]:
        """Return the Git LFS files and submodules that fetched content lacks."""
        if content.gaps or content.whole or not self._origins or url not in self._recalled:
            return content.gaps
        address = parse_url(url)
        return self._origins.source(address).gaps(address, content)

    def _commit_of(self, location: Location, remote: Remote) -> str:
        """Ask the origin which commit a branch or tag is to have. This runs on a worker."""
        ref = ref_of(location)
        tip = remote.resolve(location.ref)
        locked = [commit for commit in self.ancestors.get(ref, ()) if commit != tip]
        if not locked or location.repository in self.rewritable or not remote.may_move(location.ref):
            return self._old_enough(location, tip, "", remote)
        lost = next((commit for commit in locked if not Lineage(remote, commit, [tip]).descends(tip, commit)), None)
        if lost:
            self.diverged[ref] = tip
        return lost or self._old_enough(location, tip, locked[0], remote)

    def _old_enough(self, location: Location, tip: str, current: str, remote: Remote) -> str:
        if self.cutoff is None or tip in self.ancestors.get(ref_of(location), ()) or not remote.may_move(location.ref):
            return tip
        return old_enough_commit(tip, current, self.cutoff, remote)

    def _has(self, wants: Iterable[Want]) -> bool:
        return all(map(self._answers.__getitem__, wants))

    def _start(self, want: Want) -> None:
        address = parse_url(want.url)
        locked = self._pins.resources.get((want.url, want.is_tree))
        # Nothing could prove what has no commit, and an update of something else must not need it from its origin.
        is_taken_on_trust = self._trust.downloads or (want.url in self.held and not self._trust.refs)
        is_trusted = self._trust.digests or (is_taken_on_trust and locked and not locked.commit)
        binds = bool(locked and is_trusted and want.pin in ("", locked.sha256))
        if locked and locked.commit and address.has_named_ref:
            binds = binds and self.held.get(want.url, self.commits.get(ref_of(address))) == locked.commit
        is_enterprise_raw = isinstance(address, Location) and address.forge in ("github-raw-host", "github-raw-path")
        if is_enterprise_raw and locked and binds and not locked.commit:
            address = Download(want.url)  # The lock holds it as a plain file, with no commit to read it from.
        settle = partial(self._settle, want, locked if binds else None)
        guess = partial(self._on_disk, locked.sha256 if locked else want.pin, want.is_tree)
        if locked and binds and (content := guess()):
            self._take(want, locked, content)
        elif not binds and not self._trust.extends:
            self._answers[want] = Problem("stale-lock", f"{want.url} is not in the lock", hint="run `sendlock lock`")
        elif self._origins is None:
            settle(Problem("offline", ""))
        else:
            kept = self.kept(want.url, is_tree=want.is_tree)
            whole = self._whole and not (kept and not kept.whole and want.pin in ("", kept.sha256))
            then = partial(_unless_gone, kept, settle) if kept and isinstance(address, Publication) else settle
            max_files = MAX_PLUGIN_FILES if self._whole and want.url in self.plugins else MAX_TREE_FILES
            reading = SourceReading(address, want.is_tree, self._allowed, guess, then, whole, max_files=max_files)
            ask = partial(self._read, self._origins, want.url, reading)
            if locked and binds:
                self._origins.recall(locked.sha256, want.is_tree, partial(self._take, want, locked), ask)
            else:
                ask()

    def _take(self, want: Want, locked: Resource, content: Content) -> None:
        self._recalled.add(want.url)
        self._answers[want] = content._replace(
            commit=locked.commit, executable=locked.executable, whole=locked.whole, submodules=locked.submodules
        )
        try:
            for submodule in locked.submodules:
                self._allowed.require(submodule, None)
        except SendlockError as refusal:
            self._answers[want] = refusal.problems[0]

    def _read(self, origins: Origins, url: str, reading: SourceReading[RemoteAddress]) -> None:
        address = reading.address

        def downloaded(failure: Problem, file: Answer) -> None:
            reading.then(file if isinstance(file, Content) else failure)

        def answered(answer: Answer) -> None:
            # Any web server may have `/raw/` in a path without being a forge.
            may_be_plain = address.host not in ("github.com", "gitlab.com") and not reading.is_tree
            if isinstance(answer, Problem) and answer.code == "no-repository" and may_be_plain:
                self._read(origins, url, reading._replace(address=Download(url), then=partial(downloaded, answer)))
            else:
                reading.then(answer)

        def read(commit: str) -> None:
            if ref_of(address) in self.diverged and (locked := self._pins.resources.get((url, reading.is_tree))):
                commit = locked.commit or commit
            if isinstance(address, Location):
                self.on_commit(address, commit)
            origins.source(address).read(reading._replace(then=answered), commit)

        if url in self.held and isinstance(address, Location):
            read(self.held[url])
        else:
            self._at_commit(origins, address, read, answered)

    def _at_commit(
        self, origins: Origins, address: Address, then: Callable[[str], None], otherwise: Callable[[Problem], None]
    ) -> None:
        """Call `then` with the commit that the address has in this project. The origin is asked once for each ref."""

        def resolved(commit: str | Problem) -> None:
            if isinstance(commit, Problem):
                otherwise(commit)
            else:
                then(commit)

        def arrived(commit: str | Problem) -> None:
            if isinstance(commit, str):
                self.commits[ref] = commit
            for callback in self._resolving.pop(ref):
                callback(commit)

        ref = ref_of(address)
        if not isinstance(address, Location):
            then("")
        elif commit := self.commits.get(ref) if address.has_named_ref else address.ref:
            then(commit)
        elif ref in self._resolving:
            self._resolving[ref].append(resolved)
        else:
            self._resolving[ref] = [resolved]
            origins.ask(address, self._allowed, partial(self._commit_of, address), arrived)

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
            message = f"{want.url} is locked but missing from the cache, or damaged"
            answer = Problem("not-cached", message, hint=hint)
        else:
            message = f"could not check {want.url}: we are offline, and the store holds no proof of it"
            answer = Problem("unproved", message, hint="run it once without --offline, or pass --cache-from")
        if self._origins and isinstance(answer, Problem) and answer.code in ("not-cached", "unproved"):
            answer = answer._replace(url=want.url)
            self._origins.note_lacking(want.url, answer.code)
        self._answers[want] = answer


def _unless_gone(locked: Resource, then: Then[Content], answer: Answer) -> None:
    """Pass on what a site gives only if it is what was locked. Unlike a repository, a site keeps nothing older."""
    if isinstance(answer, Content) and (answer.digest, answer.executable) != (locked.sha256, locked.executable):
        reason = "the site serves other files now"
    elif isinstance(answer, Problem) and answer.code == "not-found":
        reason = answer.message
    else:
        then(answer)
        return
    hint = (
        "run `sendlock update` to take what is there now; "
        "or get the locked files with --cache-from, from a bundle that `sendlock bundle` makes where they are cached"
    )
    then(Problem("gone-upstream", f"the locked files are gone upstream, which keeps no history: {reason}", hint=hint))
