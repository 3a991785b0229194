"""A stock agent needs the runner of its own release, so `update` takes it no further than the workflow's."""

from collections.abc import Iterable, Iterator, Mapping

from resolver.agents.runner import FULLSEND, STOCK_AGENTS, Release, read_runners, running_release
from resolver.manifest.workspace import Workspace
from resolver.pins.following import Course, exceeds
from resolver.pins.sites import Site
from resolver.problems import Problem, SendlockError
from resolver.sources.origins import Origins


class Ceiling:
    """The runner's release, which is looked up only if one of `sites` is a stock pin."""

    def __init__(self, workspace: Workspace, origins: Origins, sites: Iterable[Site]) -> None:
        self._release: Release | None = None
        self._failure: Problem | None = None
        try:
            if any(map(_is_stock, sites)):
                self._release = running_release(read_runners(workspace), origins)
        except SendlockError as failure:
            self._failure = failure.problems[0]

    def tag_for(self, site: Site) -> str:
        """The release that the pin may not pass. Empty if there is none."""
        return self._release.tag if self._release and _is_stock(site) else ""

    def failures(self, sites: Iterable[Site]) -> dict[Site, Problem]:
        """If the release cannot be told, no stock pin is known to be safe to move."""
        return {site: self._failure for site in sites if self._failure and _is_stock(site)}

    def explain(self, courses: Mapping[Site, Course]) -> Iterator[Problem]:
        """Say why pins stay behind what is newest, and warn of those that are past the runner already."""
        if not (release := self._release):
            return
        for site, course in courses.items():
            if exceeds(course.current.name, self.tag_for(site)):
                message = f"the pin is at {course.current}, but the workflow runs fullsend {release.tag}"
                update = f"sendlock update {site.used_by[0]} --repo {site.repository} --to {release.tag}"
                hint = f"upgrade fullsend in {release.at.file}, or run `{update}`"
                yield Problem("ahead-of-runner", message, site.at, hint, "warning")
        if any(course.is_capped for course in courses.values()):
            message = f"the workflow runs fullsend {release.tag}, so stock agents go no further than that release"
            hint = "upgrade fullsend there and run `sendlock update`; `sendlock update --to REF` moves them regardless"
            yield Problem("held-by-runner", message, release.at, hint, "note")


def _is_stock(site: Site) -> bool:
    """Up to v0.32, the stock agents were also in fullsend's own repository."""
    return site.location is not None and site.location.repository in (STOCK_AGENTS.repository, FULLSEND.repository)
