"""One `--cache-from` source, of which only the layers that are needed are pulled."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from lockfiles.digests import file_digest
from resolver.content import Blob
from resolver.problems import Problem, Problems, SendlockError, error
from resolver.sources.bundles.layers import Layer, damaged, too_large
from resolver.sources.bundles.manifests import MAX_BUNDLE_BYTES, Listed, claim, layers_of
from resolver.sources.bundles.places import Place, parse_address, place_at
from resolver.sources.git.objects import Objects, load_proof
from resolver.sources.network import Network
from resolver.sources.workers import MAX_TRANSFERS, Workers
from resolver.store.blobs import Store


class Pulled(Store):
    """Blobs in memory, from which content is put together and checked as it is from the store."""

    def __init__(self) -> None:
        super().__init__("")
        self.blobs: dict[str, Blob] = {}

    def blob(self, digest: str) -> Blob | None:
        return self.blobs.get(digest)


class Source:
    """Whatever goes wrong becomes a warning, and costs only the layers that it touches."""

    def __init__(self, name: str, network: Network, pulled: Pulled, warnings: Problems) -> None:
        self.has_failed = False
        self._name = name
        self._address = parse_address(name)
        self._network = network
        self._pulled = pulled
        self._warnings = warnings
        self._claims: dict[str, list[Listed]] | None = None
        self._layers: dict[str, Layer | None] = {}
        self._room = MAX_BUNDLE_BYTES
        self._is_abandoned = False

    @cached_property
    def _place(self) -> Place:
        return place_at(self._address, self._network, self._warnings)

    def open(self, tags: Sequence[str]) -> None:
        if self._claims is not None:
            return
        self._claims = {}
        try:
            bundles = [layers_of(manifest) for manifest in self._place.manifests(tags)]
            if bundles and all(layers is None for layers in bundles):
                raise error("bundle-missing", "it is not a sendlock bundle", hint="check the name and the tag")
        except SendlockError as failure:
            self._warn(failure.problems[0])
            return
        for listed in (listed for layers in bundles for listed in layers or ()):
            for each in listed.claims:
                self._claims.setdefault(each, []).append(listed)

    def pull_content(self, digests: Iterable[str]) -> bool:
        """One more layer for each digest, as several may hold it. False if none is left to try."""
        chosen: dict[str, Listed] = {}
        for digest in digests:
            untried = [each for each in self._claiming("content", digest) if each.digest not in self._layers]
            if untried and not any(each.digest in chosen for each in untried):
                chosen[untried[0].digest] = untried[0]
        self._pull(chosen.values())
        return bool(chosen)

    def pull_commits(self, commits: Iterable[str], *what: str) -> None:
        self._pull(listed for commit in commits for each in what for listed in self._claiming(each, commit))

    def objects(self, commit: str) -> Objects:
        """All that has been pulled for a commit."""
        objects: Objects = {}
        for listed in (*self._claiming("proof", commit), *self._claiming("files", commit)):
            if layer := self._layers.get(listed.digest):
                objects |= load_proof(layer.proofs.get(commit, b"")) | layer.objects
        return objects

    def _claiming(self, what: str, key: str) -> list[Listed]:
        return (self._claims or {}).get(claim(what, key), [])

    def _pull(self, layers: Iterable[Listed]) -> None:
        new = {listed.digest: listed for listed in layers if listed.digest not in self._layers}
        # A second layer takes one round trip on the connection that is open, and three on a new one.
        workers = Workers(MAX_TRANSFERS if len(new) > 2 else 1)
        for digest, listed in new.items():
            self._layers[digest] = None
            workers.submit(partial(self._read, listed), partial(self._arrived, digest))
        while workers.wait():
            pass

    def _read(self, listed: Listed) -> Layer | None:
        """On a worker."""
        if self._is_abandoned:
            return None
        data = self._place.blob(listed.digest)
        if len(data) != listed.size or file_digest(data) != listed.digest:
            raise damaged(f"the layer {listed.digest[:12]} does not have the digest that the manifest gives")
        return Layer(data)

    def _arrived(self, digest: str, layer: Layer | Problem | None) -> None:
        if isinstance(layer, Problem):
            # Or else every layer would wait for its own timeout.
            self._is_abandoned |= layer.code in ("network", "limit-exceeded")
            self._warn(layer)
        elif layer and layer.size > self._room:
            self._is_abandoned = True
            self._warn(too_large("the bundle", MAX_BUNDLE_BYTES).problems[0])
        elif layer:
            self._room -= layer.size
            self._layers[digest] = layer
            self._pulled.blobs.update(layer.blobs)

    def _warn(self, problem: Problem) -> None:
        """Once: the layers of a source tend to fail alike."""
        if not self.has_failed:
            self.has_failed = True
            code = problem.code if problem.code.startswith("bundle-") else "bundle-unreachable"
            message = f"cannot use {self._name}: {problem.message}"
            self._warnings.append(Problem(code, message, hint=problem.hint, severity="warning"))
