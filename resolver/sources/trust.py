"""What a lock says about each URL and ref, and how much of that a command takes on trust."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lockfiles.model import Resource, Section, resources_of
from resolver.manifest.urls import Address, parse_url


class Ref(NamedTuple):
    """A branch, tag or short id in a repository."""

    repository: str
    name: str


class Trust(NamedTuple):
    """What a command takes from the lock."""

    digests: bool
    refs: bool
    """Whether a branch or tag stays at its locked commit."""
    extends: bool
    """Whether a resource that is not locked may be fetched."""
    downloads: bool = False
    """Whether the digest of a file outside git binds even if no other does: nothing could prove it."""


LOCKED = Trust(digests=True, refs=True, extends=True)
FROZEN = Trust(digests=True, refs=True, extends=False)
PROVED = Trust(digests=False, refs=True, extends=True)
BUNDLED = PROVED._replace(downloads=True)
UPDATED = Trust(digests=False, refs=False, extends=True)


class Pins(NamedTuple):
    """What a lock says about each URL and ref, less anything on which it contradicts itself."""

    resources: Mapping[tuple[str, bool], Resource]
    commits: Mapping[Ref, str]

    @classmethod
    def of(cls, sections: Iterable[Section]) -> Pins:
        facts: dict[tuple[str, bool], set[Resource]] = {}
        commits: dict[Ref, set[str]] = {}
        for resource in resources_of(sections):
            address = parse_url(resource.url)
            if address.ref and resource.commit:
                if not address.has_named_ref and address.ref != resource.commit:
                    continue
                commits.setdefault(ref_of(address), set()).add(resource.commit)
            facts.setdefault((resource.url, resource.is_tree), set()).add(resource._replace(kind="file", needs=()))
        return cls(
            {key: found.pop() for key, found in facts.items() if len(found) == 1},
            {ref: found.pop() for ref, found in commits.items() if len(found) == 1},
        )


def ref_of(address: Address) -> Ref:
    return Ref(address.home, address.ref)
