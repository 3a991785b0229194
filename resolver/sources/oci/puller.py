"""One `--cache-from` bundle, of which only the layers that are needed are pulled."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from lockfiles.digests import file_digest
from resolver.content import Blob
from resolver.problems import Problem, Problems, SendlockError
from resolver.sources.git.objects import Objects, load_proof
from resolver.sources.network import Network
from resolver.sources.oci.layers import MAX_LAYER_BYTES, BundleLayer, damaged, too_large, transfers_at_once
from resolver.sources.oci.manifests import MAX_BUNDLE_BYTES, claim, layers_of, readable
from resolver.sources.oci.places import BundlePlace, parse_address, place_at
from resolver.sources.workers import Workers
from resolver.store.blobs import Store


class PulledBlobs(Store):
    """Blobs in memory, from which content is put together and checked as it is from the store."""

    def __init__(self) -> None:
        super().__init__("")
        self.blobs: dict[str, Blob] = {}

    def blob(self, digest: str) -> Blob | None:
        return self.blobs.get(digest)


class Puller:
    """Pulls layers from one place. A failure becomes a warning, and costs only the layers that it touches."""

    def __init__(self, name: str, network: Network, pulled: PulledBlobs, warnings: Problems) -> None:
        self.has_failed = False
        self._name = name
        self._address = parse_address(name)
        self._network = network
        self._pulled = pulled
        self._warnings = warnings
        self._claims: dict[str, list[str]] | None = None
        """The layers that make each claim."""
        self._sizes: dict[str, int] = {}
        self._layers: dict[str, BundleLayer | None] = {}
        """Each layer that was tried, by digest."""
        self._room = MAX_BUNDLE_BYTES
        """The bytes that may still be pulled."""

    @cached_property
    def _place(self) -> BundlePlace:
        return place_at(self._address, self._network, self._warnings)

    def open(self, tags: Sequence[str]) -> None:
        if self._claims is not None:
            return
        self._claims = {}
        try:
            bundles = readable(layers_of, self._place.manifests(tags))
        except SendlockError as failure:
            self._warn(failure.problems[0])
            return
        for listed in dict.fromkeys(listed for layers in bundles for listed in layers):
            self._sizes[listed.digest] = listed.size
            for each in listed.claims:
                self._claims.setdefault(each, []).append(listed.digest)

    def pull_content(self, digests: Iterable[str]) -> bool:
        """Pull one more layer for each digest, as several may hold it. Return False if none is left to try."""
        chosen: set[str] = set()
        for digest in digests if self._room > 0 else ():
            untried = [layer for layer in self._claiming("content", digest) if layer not in self._layers]
            if untried and chosen.isdisjoint(untried):
                chosen.add(untried[0])
        self._pull(chosen)
        return bool(chosen)

    def pull_commits(self, commits: Iterable[str], *what: str) -> None:
        self._pull(layer for commit in commits for each in what for layer in self._claiming(each, commit))

    def objects(self, commit: str) -> Objects:
        """Return the git objects that have been pulled for a commit."""
        objects: Objects = {}
        for digest in (*self._claiming("proof", commit), *self._claiming("files", commit)):
            if layer := self._layers.get(digest):
                objects |= load_proof(layer.proofs.get(commit, b"")) | layer.objects
        return objects

    def _claiming(self, what: str, key: str) -> list[str]:
        return (self._claims or {}).get(claim(what, key), [])

    def _pull(self, layers: Iterable[str]) -> None:
        new = sorted({digest for digest in layers if digest not in self._layers})
        # A second layer takes one round trip on the connection that is open, and three on a new one.
        workers = Workers(transfers_at_once(self._sizes[digest] for digest in new) if len(new) > 2 else 1)
        for digest in new:
            self._layers[digest] = None
            workers.submit(partial(self._read, digest), partial(self._arrived, digest))
        while workers.wait():
            pass

    def _read(self, digest: str) -> bytes | None:
        """Download a layer and check its digest. This runs on a worker."""
        if self._room <= 0:
            return None
        if file_digest(data := self._place.blob(digest)) != digest:
            raise damaged(f"the layer {digest[:12]} does not have the digest that the manifest gives")
        return data

    def _arrived(self, digest: str, data: bytes | Problem | None) -> None:
        """Unpack a layer. The workers do not, so that only one layer at a time can expand."""
        if isinstance(data, Problem):
            self._lose(data)
        elif data is not None and self._room > 0:
            try:
                self._keep(digest, BundleLayer(data))
            except SendlockError as failure:
                self._lose(failure.problems[0])

    def _keep(self, digest: str, layer: BundleLayer) -> None:
        self._room -= layer.size
        if self._room <= 0:
            raise too_large("the bundle", MAX_BUNDLE_BYTES)
        self._layers[digest] = layer
        self._pulled.blobs.update(layer.blobs)

    def _lose(self, problem: Problem) -> None:
        """Charge a bad layer as the largest there can be. A timeout ends the pull, or each layer would wait again."""
        self._room -= MAX_BUNDLE_BYTES if problem.code in ("network", "limit-exceeded") else MAX_LAYER_BYTES
        self._warn(problem)

    def _warn(self, problem: Problem) -> None:
        """Warn of the first failure only, since the layers of a bundle tend to fail alike."""
        if not self.has_failed:
            self.has_failed = True
            code = problem.code if problem.code.startswith("bundle-") else "bundle-unreachable"
            message = f"cannot use {self._name}: {problem.message}"
            self._warnings.append(Problem(code, message, hint=problem.hint, severity="warning"))
