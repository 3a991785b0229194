"""Which rules of a policy a lock breaks. Rules look only at the lock's resources, whatever their kind or source."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from lockfiles import native
from lockfiles.digests import parse_listing
from lockfiles.model import Resource, Section
from resolver.files import is_within
from resolver.graph.wants import Want
from resolver.manifest.allowlist import normalise
from resolver.manifest.image_names import ImageName
from resolver.manifest.policy import Denial, RepositoryCommit, plain_host
from resolver.manifest.urls import Download, Publication, parse_url, short_repository
from resolver.policy import evidence
from resolver.policy.loading import PolicyFiles, project_roots
from resolver.problems import Position, Problem, some_of
from resolver.run import Run

_MOVE = "move it with `sendlock update`, or remove what needs it"


class Breach(NamedTuple):
    rule: Position
    problem: Problem
    resources: Sequence[Resource] = ()
    """Empty if the fault is in something that no lock lists, such as an image."""
    subject: str = ""
    """The image or the local path at fault, where there are no resources."""


class Inspector:
    """Checks one run against its policy. Construction raises SendlockError if the policy cannot be read."""

    def __init__(self, run: Run, files: PolicyFiles) -> None:
        self.run = run
        self.files = files
        self.policy = files.policy()

    def breaches(self, sections: Sequence[Section]) -> list[Breach]:
        """Return what breaks any rule but `reviews`, with one breach for each rule and commit."""
        policy, found = self.policy, list[Breach]()
        if policy.sources or policy.deny or policy.min_age or "releases" in policy.require:
            resources = distinct_resources(sections)
            holders = _submodules_of(resources)
            groups = evidence.by_commit([*resources, *holders])
            found += (breach for each in groups.items() for breach in self._by_name(*each))
            # A source that is refused is asked nothing more.
            refused = evidence.by_commit(resource for breach in found for resource in breach.resources)
            groups = {pinned: group for pinned, group in groups.items() if pinned not in refused}
            # A submodule is released with the commit that records it.
            named = {pinned: own for pinned, group in groups.items() if (own := [r for r in group if r not in holders])}
            found += [*self._unreleased(named), *self._too_new(groups)]
            found = [each._replace(resources=[holders.get(r, r) for r in each.resources]) for each in found]
        return [*found, *self._of_files_in_folders(sections), *self.outside_the_lock()]

    def outside_the_lock(self) -> list[Breach]:
        """Return the breaches of the run's images and local skills, which no lock lists."""
        return [*self._of_images(), *self._of_local_sources()]

    def explained(self, problem: Problem, resources: Sequence[Resource], sections: Sequence[Section]) -> Problem:
        """Add the entries that need these resources, the shortest chain to one, and the user's line that starts it."""
        import networkx as nx

        urls = {resource.url for resource in resources}
        users = [section for section in sections if any(resource.url in urls for resource in section.resources)]
        if not users:
            return problem
        first = users[0]
        graph: nx.DiGraph[str] = nx.DiGraph([(first.title, edge.url) for edge in first.needs])
        graph.add_edges_from((resource.url, edge.url) for resource in first.resources for edge in resource.needs)
        graph.add_node(first.title)
        paths = nx.single_source_shortest_path(graph, first.title)
        chain = next((path for url, path in paths.items() if url in urls), [first.title, min(urls)])
        at = self._lines.get(chain[1]) or Position(self.run.workspace.label(native.FILE_NAME), 0, ".".join(first.key))
        others = [f"also needed by {some_of([section.title for section in users[1:]], 10)}"] * bool(users[1:])
        return problem._replace(at=at, chain=tuple(chain), details=(*problem.details, *others))

    @cached_property
    def _lines(self) -> dict[str, Position]:
        return {url: at for url, at in reversed(self.run.references()) if "://" not in at.file}

    def _by_name(self, pinned: RepositoryCommit, group: list[Resource]) -> Iterator[Breach]:
        for listed in self.policy.sources:
            if outside := [r for r in group if not any(_is_under(place_of(r), place) for place in listed.places)]:
                message = f"{_named(pinned, outside)} is not among the sources that {listed.at} allows"
                hint = "use a listed source, or ask the policy's owner to add this one"
                yield Breach(listed.at, Problem("policy-source", message, hint=hint), outside)
        for denial in self.policy.deny:
            if denied := [resource for resource in group if _denies(denial, resource)]:
                message = f"{_named(pinned, denied)} is denied by {denial.at}"
                yield Breach(denial.at, Problem("policy-denied", message, hint=_MOVE), denied)

    def _unreleased(self, groups: evidence.ByCommit) -> Iterator[Breach]:
        if not (rule := self.policy.require.get("releases")):
            return
        answers = evidence.releases(groups, self.files, self.run.allowed, trusts_records=self.run.trust.digests)
        for pinned, group in groups.items():
            if isinstance(answer := answers[pinned], Problem):
                yield Breach(rule, _unchecked(f"that {pinned} is a release", rule, answer), group)
            elif not answer:
                message = f"{_named(pinned, group)} is not a release, which {rule} requires"
                hint = f"run `sendlock update --repo {short_repository(pinned.repository)} --to TAG`"
                hint = hint if pinned.commit else "take it from a release of a git repository"
                yield Breach(rule, Problem("policy-unreleased", message, hint=hint), group)

    def _too_new(self, groups: evidence.ByCommit) -> Iterator[Breach]:
        if not (age := self.policy.min_age) or not age.seconds:
            return
        for pinned, date in evidence.dates(groups, self.files.origins, self.run.allowed).items():
            group, demand = groups[pinned], f"{age.at} requires an age of {age.written}"
            if isinstance(date, Problem):
                yield Breach(age.at, _unchecked(f"the age of {pinned}", age.at, date), group)
            elif date is None:
                message = f"{_named(pinned, group)} has no date, and {demand}"
                yield Breach(age.at, Problem("policy-too-new", message, hint="take it from a git repository"), group)
            elif date + age.seconds > time.time():
                message = f"{pinned} is dated {_shown_date(date)} by its own committer, and {demand}"
                hint = f"wait until {_shown_date(date + age.seconds)}, or go back with `sendlock update NAME --to REF`"
                yield Breach(age.at, Problem("policy-too-new", message, hint=hint), group)

    def _of_files_in_folders(self, sections: Sequence[Section]) -> Iterator[Breach]:
        denials = {denial.digest: denial for denial in self.policy.deny if denial.digest}
        for folder in distinct_resources(sections) if denials else ():
            if not folder.is_tree or folder.sha256 in denials:
                continue
            if isinstance(files := self._digests_in(folder), Problem):
                rule = next(iter(denials.values())).at
                yield Breach(rule, _unchecked(f"the files of {folder.url}", rule, files), [folder])
                continue
            for path, digest in files.items():
                if denial := denials.get(digest):
                    message = f"{path} in {folder.url} is denied by {denial.at}"
                    yield Breach(denial.at, Problem("policy-denied", message, hint=_MOVE), [folder])

    def _digests_in(self, folder: Resource) -> Mapping[str, str] | Problem:
        """Return the digests of a folder's files. Its own digest is that of their listing, so that proves them."""
        if not (listing := self.files.origins.store.blob(folder.sha256)):
            (content,) = self.run.fetcher.get([Want(folder.url, True, folder.sha256)])
            if isinstance(content, Problem):
                return content
            listing = content.blob
        return parse_listing(listing.data) or {}

    def _of_images(self) -> Iterator[Breach]:
        if rule := self.policy.require.get("pinned-images"):
            for image, floating in self.run.floating_images():
                message = f"{floating.message}, which {rule} forbids"
                problem = floating._replace(code="policy-floating-image", message=message, severity="error")
                yield Breach(rule, problem, subject=image)
        for denial in (denial for denial in self.policy.deny if denial.digest):
            for image in sorted(self.run.images()):
                if (name := ImageName.parse(image)) and name.digest == denial.digest:
                    message = f"the image {image} is denied by {denial.at}"
                    yield Breach(denial.at, Problem("policy-denied", message, hint="name another image"), subject=image)

    def _of_local_sources(self) -> Iterator[Breach]:
        """Local files are reviewed with the repository that holds them. One outside it would escape every rule."""
        policy, workspace = self.policy, self.run.workspace
        if rule := policy.sources[0].at if policy.sources else policy.require.get("reviews"):
            top = os.path.realpath(project_roots(workspace)[-1])
            for path, at in self.run.local_sources():
                if not is_within(os.path.realpath(workspace.path(path)), top):
                    message = f"{path} lies outside the project, where {rule} cannot be enforced"
                    hint = "copy it into the project, or take it from a git repository"
                    yield Breach(rule, Problem("policy-source", message, at, hint), subject=path)


def distinct_resources(sections: Sequence[Section]) -> list[Resource]:
    """Return each pin once. Two sections may lock one URL differently, and both must be judged."""
    resources = (resource for section in sections for resource in section.resources)
    return list({(r.url, r.is_tree, r.sha256, r.commit, r.executable, r.submodules): r for r in resources}.values())


def _submodules_of(resources: Sequence[Resource]) -> dict[Resource, Resource]:
    """Return each submodule as a resource that rules can judge, with the resource that holds it."""
    return {Resource(url, "skill", r.sha256, parse_url(url).ref): r for r in resources for url in r.submodules}


def place_of(resource: Resource) -> str:
    """Return the host and path that rules are compared with. It has no ref."""
    address = parse_url(resource.url)
    if isinstance(address, Publication):
        address = Download(f"{address.origin.partition('?')[0]}/{quote(address.path)}")
    url = (normalise(address.url) or "") if isinstance(address, Download) else f"{address.home}/{address.path}"
    host, _, path = url.lower().partition("?")[0].rpartition("://")[2].partition("/")
    return f"{plain_host(host)}/{path}".rstrip("/")


def _is_under(place: str, prefix: str) -> bool:
    return f"{place}/".startswith(f"{prefix}/")


def _denies(denial: Denial, resource: Resource) -> bool:
    if denial.place:
        place = place_of(resource)
        return _is_under(place, denial.place) or (resource.is_tree and _is_under(denial.place, place))
    # A fork serves the same commit under another name, so the repository plays no part.
    return resource.commit == denial.commit if denial.commit else resource.sha256 == denial.digest


def _named(pinned: RepositoryCommit, resources: Sequence[Resource]) -> str:
    return str(pinned) if pinned.commit and resources[1:] else resources[0].url


def _unchecked(what: str, rule: Position, failure: Problem) -> Problem:
    is_offline = failure.code == "offline"
    reason = "we are offline, and the store has no record of it" if is_offline else failure.message
    hint = "run `sendlock fetch` with the network, or pass --cache-from" if is_offline else failure.hint
    return Problem("policy-unchecked", f"could not check {what}, for {rule}: {reason}", hint=hint)


def _shown_date(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))
