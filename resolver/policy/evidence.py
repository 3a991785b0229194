"""What the rules need to know beyond the lock: whether a commit is a release, and its date.

Both are kept in the store and carried by bundles, so that the rules hold offline. A date is proved by its commit's
id. A release is only on record, so a command that takes nothing on trust asks the origin again.
"""

from collections.abc import Iterable, Mapping
from operator import methodcaller

from lockfiles.model import Resource
from resolver.content import Content
from resolver.manifest.allowlist import AllowList
from resolver.manifest.policy import RepositoryCommit
from resolver.manifest.urls import locate, parse_url
from resolver.manifest.versions import VersionTags
from resolver.policy.loading import PolicyFiles
from resolver.problems import Problem
from resolver.sources.git.dates import committed_at
from resolver.sources.git.objects import Objects, dump_proof, load_proof
from resolver.sources.origins import Origins

type ByCommit = Mapping[RepositoryCommit, list[Resource]]


def by_commit(resources: Iterable[Resource]) -> ByCommit:
    """Group resources by their source and commit. The commit is empty for a source with no history."""
    groups: dict[RepositoryCommit, list[Resource]] = {}
    for resource in resources:
        groups.setdefault(RepositoryCommit(parse_url(resource.url).home, resource.commit), []).append(resource)
    return groups


def releases(
    groups: ByCommit, files: PolicyFiles, allowed: AllowList, *, trusts_records: bool
) -> dict[RepositoryCommit, bool | Problem]:
    """Tell of each commit whether a release tag of one of its resources names it, or why that is not known."""
    origins = files.origins
    records = {pinned: Content.of_file(f"release {pinned}\n".encode()) for pinned in groups if pinned.commit}
    known: dict[RepositoryCommit, bool | Problem] = {pinned: False for pinned in groups if not pinned.commit}
    if trusts_records or origins.network.offline:
        known |= {pinned: True for pinned, record in records.items() if files.at_hand(record.digest)}
    doubted = [pinned for pinned in groups if pinned not in known]
    addresses = (parse_url(groups[pinned][0].url) for pinned in doubted)
    for pinned, tags in zip(doubted, origins.versions(addresses, allowed), strict=True):
        if isinstance(tags, Problem):
            known[pinned] = tags
        else:
            versions = VersionTags(pinned.repository, tags)
            known[pinned] = any(versions.release_at(pinned.commit, parse_url(r.url).path) for r in groups[pinned])
    for pinned, record in records.items():
        if known[pinned] is True:
            origins.store.add(record.blobs())
            files.carried.append((f"{pinned.repository}#{pinned.commit}", record))
    return known


def dates(groups: ByCommit, origins: Origins, allowed: AllowList) -> dict[RepositoryCommit, int | Problem | None]:
    """Return each commit's date, or why it is not known. A source with no history has None."""
    known: dict[RepositoryCommit, int | Problem | None] = {}
    doubted = {}

    def learn(pinned: RepositoryCommit, objects: Objects) -> bool:
        known[pinned] = committed_at(objects, pinned.commit)
        return known[pinned] is not None

    def learn_and_keep(pinned: RepositoryCommit, objects: Objects) -> bool:
        if has_date := learn(pinned, objects):
            origins.store.save_proof(pinned.commit, dump_proof(objects))
        return has_date

    read_now = origins.proofs()
    for pinned, (resource, *_) in groups.items():
        if not (pinned.commit and (location := locate(resource.url))):
            known[pinned] = None
        elif not learn(pinned, read_now.get(pinned.commit) or load_proof(origins.store.proof(pinned.commit))):
            bundled = origins.bundles.proofs(pinned.commit) if origins.bundles else ()
            if not any(learn_and_keep(pinned, objects) for objects in bundled):
                doubted[pinned] = location, methodcaller("commits", [pinned.commit])
    for pinned, answer in zip(doubted, origins.ask_all(list(doubted.values()), allowed), strict=True):
        if isinstance(answer, Problem):
            known[pinned] = answer
        else:
            learn_and_keep(pinned, answer)
    return known
