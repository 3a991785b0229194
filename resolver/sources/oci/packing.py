"""Dividing content into layers: few, so that a pull is quick, and stable, so that bundles can share them.

A large resource has a layer of its own, and the small ones of a repository share one. No such layer depends on a
commit id, so moving a pin leaves alone those whose content stayed the same. The proofs travel apart.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from resolver.content import Blob, Content
from resolver.manifest.urls import parse_url
from resolver.problems import error
from resolver.sources.git.objects import Objects, dump_proof
from resolver.sources.oci.layers import MAX_LAYER_BYTES, pack
from resolver.sources.oci.manifests import MAX_BUNDLE_BYTES, MAX_MANIFEST_BYTES, Artifact, claim, describe

OWN_LAYER_BYTES = 256 << 10
SHARED_LAYER_BYTES = 8 << 20


class _Part(NamedTuple):
    files: Mapping[str, Blob]
    claims: set[str]

    @property
    def size(self) -> int:
        return sum(blob.size + 1024 for blob in self.files.values())


def assemble(contents: Iterable[tuple[str, Content]], proofs: Mapping[str, Objects]) -> Artifact:
    """Build a bundle from content by URL and git objects by commit. Their order plays no part."""
    groups = _group(contents)
    dumped = {key: Blob.of(dump_proof(proofs[key])) for key in sorted(proofs)}
    groups.append([_Part({f"proofs/{key}": blob}, {claim("proof", key)}) for key, blob in dumped.items()])
    layers: dict[Blob, set[str]] = {}
    for parts in (parts for group in groups for parts in _split(group)):
        files = {name: blob for part in parts for name, blob in part.files.items()}
        layers.setdefault(pack(dict(sorted(files.items()))), set()).update(*(part.claims for part in parts))
    artifact = describe(layers)
    sizes = [blob.size for blob in artifact.blobs]
    if sum(sizes) > MAX_BUNDLE_BYTES or max(sizes) > MAX_LAYER_BYTES or artifact.manifest.size > MAX_MANIFEST_BYTES:
        message = f"the bundle exceeds the limit of {MAX_BUNDLE_BYTES >> 30} GiB, or that of a layer or manifest"
        raise error("limit-exceeded", message, hint="bundle fewer projects at a time")
    return artifact


def _group(contents: Iterable[tuple[str, Content]]) -> list[list[_Part]]:
    groups: dict[str, dict[str, _Part]] = {}
    for url, content in contents:
        part = _Part({f"blobs/{blob.digest}": blob for blob in content.blobs()}, set())
        home = content.digest if part.size >= OWN_LAYER_BYTES else parse_url(url).home
        # A file may be the very listing of a folder, so a digest alone does not tell two parts apart.
        part = groups.setdefault(home, {}).setdefault(f"{content.digest} {len(content.files)}", part)
        part.claims.add(claim("content", content.digest))
        commits = (content.commit, *(parse_url(submodule).ref for submodule in content.submodules))
        part.claims.update(claim("files", commit) for commit in commits if commit)
    return [[part for _, part in sorted(groups[home].items())] for home in sorted(groups)]


def _split(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    size = 0
    for part in parts:
        if batch and size + part.size > SHARED_LAYER_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(part)
        size += part.size
    if batch:
        yield batch
