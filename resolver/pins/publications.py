"""The survey of skills that sites publish. They have no versions, so one is outdated when its files differ."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from lockfiles.model import Lock, Resource, Section
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import publication_at
from resolver.pins.contents import PinRequest, Used, differences, files_of, read_all
from resolver.pins.sites import Site
from resolver.pins.status import PinStatus, Revision, Status, could_not_check
from resolver.problems import Problem
from resolver.reports.addresses import address_of
from resolver.sources.origins import Origins


class PublicationSurvey:
    """Construction downloads what the entries have locked, so that one site that is down holds up no other entry."""

    def __init__(self, origins: Origins, allowed: AllowList, entries: Mapping[Site, Sequence[Section]]) -> None:
        self._origins = origins
        self._allowed = allowed
        self._entries = entries
        requests = {
            site: [PinRequest(url, "skill") for url in _published(sections) if allowed.allows(url)]
            for site, sections in entries.items()
        }
        answers = self._read(request for own in requests.values() for request in own)
        failures = {
            site: answer
            for site, own in requests.items()
            for request in own
            # A skill that is gone may be a pattern's member, which an update drops.
            if isinstance(answer := answers[request], Problem) and answer.code != "not-found"
        }
        self.problems = [could_not_check(site.written, failure, site.at) for site, failure in failures.items()]
        self.unchecked = set(failures)
        self.changing = [site for site, own in requests.items() if own and site not in failures]
        """The entries for which an update may find other files or other members."""

    def statuses(self, before: Lock, after: Lock) -> Iterator[PinStatus]:
        """Yield the status of each skill that the entries need, before or after the update."""
        old, new = _published(before.sections), _published(after.sections)
        users: dict[str, dict[str, Site]] = {}
        sites = {site.written: site for site in self._entries}
        for section in (section for section in (*before.sections, *after.sections) if section.source in sites):
            for url in _published([section]):
                users.setdefault(url, {})[section.name] = sites[section.source]
        for url, used_by in sorted(users.items()):
            was, now, site = old.get(url), new.get(url), next(iter(used_by.values()))
            current, target = (Revision(end.sha256 if end else "") for end in (was, now))
            status: Status = "unchecked" if site in self.unchecked else "current"
            identity = address_of(now or old[url]).identity
            pin = PinStatus(site.at, tuple(used_by), *identity, status, current, target)
            if was != now:
                (used,) = self._read([PinRequest(url, "skill")]).values() if now else [Used("", {})]
                changes = differences(self._stored(was), used) if isinstance(used, Used) else None
                pin = pin._replace(status="outdated", changes=changes)
            yield pin

    def _read(self, requests: Iterable[PinRequest]) -> dict[PinRequest, Used | Problem]:
        return read_all(self._origins, self._allowed, requests)

    def _stored(self, resource: Resource | None) -> Used | None:
        """Return the locked files, which only the store can still have."""
        if not resource:
            return Used("", {})
        content = self._origins.store.content(resource.sha256, True)
        files = content and dict(files_of(resource.url, content._replace(executable=resource.executable)))
        return Used(resource.sha256, files) if files else None


def _published(sections: Iterable[Section]) -> dict[str, Resource]:
    return {r.url: r for section in sections for r in section.resources if r.is_tree and publication_at(r.url)}
