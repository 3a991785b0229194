"""One network for projects that run side by side, so that what they share is asked for once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location
from resolver.problems import SendlockError
from resolver.sources.git.objects import GitObject, Objects
from resolver.sources.network import Network

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote
    from resolver.sources.http.client import Http

MAX_KEPT_BYTES = 32 << 20

_BYTES_PER_OBJECT = 400


class RecentAnswers:
    """The latest answers of the origins. A question that is under way is waited for, and a failure is not kept."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._under_way: set[Hashable] = set()
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()
        self._size = 0

    def one[T](self, question: Hashable, ask: Callable[[], T]) -> T:
        return self.each(question, [None], lambda _: {None: ask()})[None]

    def each[K: Hashable, T](
        self, topic: Hashable, keys: Iterable[K], ask: Callable[[list[K]], Mapping[K, T]]
    ) -> dict[K, T]:
        """Return the answer for each key that has one. `ask` gets the keys that no other caller has asked about."""
        found: dict[K, T] = {}
        pending = list(keys)
        while pending:
            with self._changed:
                while all((topic, key) in self._under_way for key in pending):
                    self._changed.wait()
                for key in pending:
                    if (topic, key) in self._kept:
                        self._kept.move_to_end((topic, key))
                        found[key] = self._kept[topic, key]
                ours = [key for key in pending if key not in found and (topic, key) not in self._under_way]
                pending = [key for key in pending if (topic, key) in self._under_way]
                self._under_way.update((topic, key) for key in ours)
            try:
                answers = ask(ours) if ours else {}
                found |= {key: answers[key] for key in ours if key in answers}
            finally:
                with self._changed:
                    for key in ours:
                        self._under_way.discard((topic, key))
                        if key in found:
                            self._keep((topic, key), found[key])
                    self._changed.notify_all()
        return found

    def _keep(self, question: Hashable, answer: object) -> None:
        self._kept[question] = answer
        self._size += _size_of(answer)
        while self._size > MAX_KEPT_BYTES and len(self._kept) > 1:
            self._size -= _size_of(self._kept.popitem(last=False)[1])


def _size_of(answer: object) -> int:
    """Estimate an answer's memory. A file's bytes do not count, since blobs have a limit of their own."""
    if isinstance(answer, dict):
        return _BYTES_PER_OBJECT + sum(map(_size_of, answer.values()))
    is_held = isinstance(answer, GitObject) and isinstance(answer.body, bytes)
    return _BYTES_PER_OBJECT + (len(cast(GitObject, answer).data) if is_held else 0)


class _NoRedirect(AllowList):
    """Refuses every redirect and notes it, because only a project's own allow-list may permit one."""

    was_asked = False

    def allows(self, url: str) -> bool:
        self.was_asked = True
        return False


class _Upstream(NamedTuple):
    remote: Remote
    redirects: _NoRedirect


class SharedNetwork:
    """The connections and the recent answers of a whole fleet. Any thread may use it."""

    def __init__(self, *, offline: bool, helper_hosts: Collection[str] | None = None) -> None:
        self.answers = RecentAnswers()
        self.helper_hosts = helper_hosts
        self._network = Network(offline=offline)
        self._upstreams: dict[tuple[str, str], _Upstream] = {}
        self._turn = threading.RLock()
        self._borrowed = _BorrowedNetwork(self, offline=offline)

    def http(self) -> Http:
        with self._turn:
            return self._network.http

    def upstream(self, location: Location, clone_url: str) -> _Upstream:
        """Return the repository as it is reached by all projects that name it by this git URL, or by none."""
        with self._turn:
            if (key := (location.repository, clone_url)) not in self._upstreams:
                redirects = _NoRedirect((), clone_urls={location.repository: clone_url})
                self._upstreams[key] = _Upstream(self._borrowed.unlisted_remote(location, redirects), redirects)
            return self._upstreams[key]

    def project_repository(self, location: Location) -> Remote:
        """Return a project's own repository, of which nothing is kept. It may have been renamed on its host."""
        with self._turn:
            return self._borrowed.unlisted_remote(location, AllowList([f"https://{location.host}/"]))

    def close(self) -> None:
        self._network.close()


class _BorrowedNetwork(Network):
    """A network that uses the fleet's connections, and leaves them open."""

    def __init__(self, shared: SharedNetwork, *, offline: bool) -> None:
        super().__init__(offline=offline, helper_hosts=shared.helper_hosts)
        self.shared = shared

    @cached_property
    def http(self) -> Http:
        return super().http if self.offline else self.shared.http()

    def unlisted_remote(self, location: Location, allowed: AllowList) -> Remote:
        remote = super().remote(location, allowed)
        self._remotes.clear()
        return remote

    def close(self) -> None:
        pass


class MemberNetwork(_BorrowedNetwork):
    """The network as one project of a fleet sees it."""

    def remote(self, location: Location, allowed: AllowList) -> Remote:
        own = partial(super().remote, location, allowed)
        if self.offline:
            return own()
        upstream = self.shared.upstream(location, allowed.clone_urls.get(location.repository, ""))
        return cast("Remote", _SharedRemote(upstream, self.shared.answers, own))


class _SharedRemote:
    """Stands in for a `Remote`. A repository that has moved is asked by each project, under its own allow-list."""

    def __init__(self, upstream: _Upstream, answers: RecentAnswers, own: Callable[[], Remote]) -> None:
        self.repository = upstream.remote.repository
        self._upstream = upstream
        self._answers = answers
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **options: self._ask(lambda remote: getattr(remote, name)(*args, **options))

    def trees(self, commit: str) -> Objects:
        return self._ask(lambda remote: dict(self._answers.one((remote, commit), lambda: remote.trees(commit))))

    def blobs(self, ids: Iterable[str]) -> Objects:
        wanted = list(ids)
        return self._ask(lambda remote: self._answers.each((remote, "blobs"), wanted, remote.blobs))

    def history(self, commits: Iterable[str], without: Iterable[str] = ()) -> Objects:
        ends = tuple(sorted(commits)), tuple(sorted(without))
        return self._ask(lambda remote: dict(self._answers.one((remote, ends), lambda: remote.history(*ends))))

    def containing(self, commits: Collection[str]) -> set[str]:
        def ask(remote: Remote) -> dict[str, bool]:
            def judge(doubted: list[str]) -> dict[str, bool]:
                return dict.fromkeys(doubted, False) | dict.fromkeys(remote.containing(doubted), True)

            return self._answers.each((remote, "containing"), commits, judge)

        return {commit for commit, is_own in self._ask(ask).items() if is_own}

    def _ask[T](self, question: Callable[[Remote], T]) -> T:
        try:
            return question(self._upstream.remote)
        except SendlockError:
            if not self._upstream.redirects.was_asked:
                raise
        return question(self._own())
