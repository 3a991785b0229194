"""One repository, and what we ask of it in git's protocol."""

import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from lockfiles.digests import is_commit
from resolver.manifest.versions import abbreviates, is_floating, looks_like_id
from resolver.problems import SendlockError, error
from resolver.sources.git import protocol
from resolver.sources.git.connections import HttpConnection
from resolver.sources.git.lfs import Endpoint
from resolver.sources.git.lineage import reachable
from resolver.sources.git.objects import Objects
from resolver.sources.git.protocol import Refs
from resolver.sources.git.routes import Routes

_SMALL_TREES_BYTES = 8 << 10  # About 200 files.
_SMALL_FILE_BYTES = 16 << 10


class Remote:
    """A repository on its server. Threads may share it, and the handshake and the refs are each asked for once."""

    def __init__(self, repository: str, routes: Routes) -> None:
        self.repository = repository
        self._routes = routes
        self._guards: dict[str, threading.Lock] = {}
        self._known: dict[str, object] = {}
        self._is_small = False
        self._eager = threading.Lock()

    def _once[T](self, key: str, ask: Callable[[], T]) -> T:
        # Each question has its own lock, so that no fetch waits for the list of refs.
        with self._guards.setdefault(key, threading.Lock()):
            if key not in self._known:
                try:
                    self._known[key] = ask()
                except SendlockError as failure:
                    self._known[key] = failure
        if isinstance(answer := self._known[key], SendlockError):
            raise SendlockError(*answer.problems)
        return answer  # type: ignore[return-value]

    def refs(self) -> Refs:
        return self._once("refs", self._list_refs)

    def _list_refs(self) -> Refs:
        return self._routes.ask(protocol.LIST_REFS)

    def _list_refs_early(self) -> Refs:
        refs = self._routes.refs_before_handshake()
        return refs if refs and refs.branches else self._list_refs()

    def resolve(self, ref: str) -> str:
        """The commit that a branch, tag or abbreviated id names."""
        if commit := self.find(ref):
            return commit
        hint = "check the spelling; in a URL, a branch such as feature/x is written feature%2Fx"
        raise error("unknown-ref", f'{self.repository} has no branch, tag or commit "{ref}"', hint=hint)

    def find(self, ref: str) -> str | None:
        """Return a ref's commit, or None if it is unknown. A commit's id hides a branch or tag of the same name."""
        refs = self.refs()
        if is_commit(ref):
            return ref
        history = self._all_commits() if looks_like_id(ref) else {}
        matches = [key for key, found in history.items() if key.startswith(ref.lower()) and found.type == b"commit"]
        if len(matches) > 1:
            raise error("unknown-ref", f"{ref} is ambiguous in {self.repository}", hint="write all 40 digits")
        return matches[0] if matches else refs.find(ref)

    def may_move(self, ref: str) -> bool:
        """Whether the ref is a branch or a floating tag. A release tag and a short id name one commit for good."""
        if looks_like_id(ref) and abbreviates(ref, self.resolve(ref)):
            return False
        tag = ref.removeprefix("refs/tags/")
        return ref.startswith("refs/heads/") or tag not in self.refs().tags or is_floating(tag)

    def containing(self, commits: Collection[str]) -> set[str]:
        """Return the commits that a branch or tag contains."""
        self._once("refs", self._list_refs_early)
        tips = set(self._tips())
        doubted = set(commits) - tips
        sent: Objects = {}
        if doubted and tips:
            try:
                # The server leaves out what lies behind the tips. It may send more, so what it sends proves nothing.
                sent = self.history(doubted, without=sorted(tips))
                doubted &= sent.keys()
            except SendlockError as refusal:
                if not _is_unadvertised(refusal):
                    raise
        if doubted:
            # The id of an annotated tag stands for its commit.
            peeled = {key: found.links(b"object") for key, found in sent.items() if found.type == b"tag"}
            own = reachable(self._all_commits(), tips)
            doubted = {key for key in doubted if own.isdisjoint(peeled.get(key, [key]))}
        return set(commits) - doubted

    def trees(self, commit: str) -> Objects:
        """Fetch a commit and its trees, perhaps with files. A server that cannot filter sends them all."""
        # A chain of pins visits one commit after another. In a small repository, taking the small files unasked
        # saves a round trip for each. Requests that travel together have no such wait, and would only grow.
        if self._is_small and self._eager.acquire(blocking=False):
            try:
                with suppress(SendlockError):
                    return self._fetch([commit], shallow="deepen 1", filter=f"filter blob:limit={_SMALL_FILE_BYTES}")
            finally:
                self._eager.release()
        objects = self._bare_trees(commit)
        self._is_small = sum(len(found.data) for found in objects.values()) < _SMALL_TREES_BYTES
        return objects

    def _bare_trees(self, commit: str) -> Objects:
        try:
            return self._fetch([commit], shallow="deepen 1", filter="filter blob:none")
        except SendlockError as refusal:
            # A mistyped id is refused in the same words, and must not cost a whole clone.
            with suppress(SendlockError):
                if _is_unadvertised(refusal) and commit in self._all_commits():
                    return self._everything()
            raise

    def recent_trees(self, commits: Iterable[str], depth: int) -> Objects:
        """Fetch the commits and their ancestors to a depth, with trees. A server that cannot filter adds the files."""
        try:
            return self._fetch(commits, shallow=f"deepen {depth}", filter="filter blob:none")
        except SendlockError as refusal:
            if not _is_unadvertised(refusal):
                raise
        return self._everything()

    def blobs(self, ids: Iterable[str]) -> Objects:
        try:
            return self._fetch(ids)
        except SendlockError as refusal:
            if not _is_unadvertised(refusal):
                raise
        return self._everything()

    def lfs_server(self) -> Endpoint:
        """Return where to ask for Git LFS files. That is over https even if the repository is reached otherwise."""
        working = self._routes.use(lambda connection: connection)
        return (working if isinstance(working, HttpConnection) else self._routes.first).lfs_server()

    def _all_commits(self) -> Objects:
        return self._once("history", lambda: self.history(self._tips()))

    def _everything(self) -> Objects:
        """Fetch all that a clone would get, for a server that gives out nothing but its branches and tags."""
        return self._once("everything", lambda: self._fetch(self._tips()))

    def _tips(self) -> list[str]:
        return [*self.refs().branches.values(), *self.refs().tags.values()]

    def commits(self, ids: Iterable[str]) -> Objects:
        """Fetch these commits alone, with no ancestors, trees or files."""
        return self._fetch(ids, shallow="deepen 1", filter="filter tree:0")

    def history(self, commits: Iterable[str], without: Iterable[str] = ()) -> Objects:
        """Fetch commits and their ancestors, with no trees or files. The server may omit the history of `without`."""
        return self._fetch(commits, without, filter="filter tree:0")

    def _fetch(self, wanted: Iterable[str], known: Iterable[str] = (), **by_feature: str) -> Objects:
        wants = sorted(set(wanted))
        return self._routes.ask(protocol.fetch(wants, known, by_feature)) if wants else {}


def _is_unadvertised(refusal: SendlockError) -> bool:
    return refusal.problems[0].code == "unknown-ref"
