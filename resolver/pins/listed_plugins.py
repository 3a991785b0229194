"""The survey of plugins that a marketplace lists from elsewhere. They move as the marketplace's entry does."""

from collections.abc import Mapping, Sequence

from lockfiles.digests import is_commit
from lockfiles.model import Section
from resolver.graph.wants import Want
from resolver.pins.following import Course, Standing, left_behind
from resolver.pins.rewriting import Rewrite
from resolver.pins.sites import Site, marketplace_sites
from resolver.pins.status import Revision, could_not_check
from resolver.pins.survey import Survey
from resolver.problems import Problem, SendlockError, error
from resolver.skills.plugin_listings import Marketplace, marketplace_file
from resolver.skills.sources import DEFAULT_BRANCH, SkillSource, parse_source
from resolver.sources.fetcher import Fetcher


class ListingSurvey:
    """Construction reads the marketplaces, and adds the rewrites and the problems to `survey`."""

    def __init__(self, survey: Survey, entries: Mapping[Site, Sequence[Section]]) -> None:
        self.decided: set[Site] = set()
        """The entries whose versions are the marketplace's to say, and not their own repositories'."""
        self.moving: set[Site] = set()
        """The entries that must be resolved again."""
        self.unchecked: set[Site] = set()
        self._survey = survey
        named = marketplace_sites(survey.workspace) if entries else {}
        listers = {site: named[site.at] for site in entries if site.at in named}
        standings = {
            lister: Standing(place.repository, place.ref or DEFAULT_BRANCH)
            for lister in listers.values()
            if (place := lister.location)
        }
        courses = survey.chart(standings) if standings else {}
        for site, lister in listers.items():
            try:
                self._follow(site, lister, courses.get(lister), entries[site])
            except SendlockError as failure:
                survey.problems += (could_not_check(site.written, problem, site.at) for problem in failure.problems)
                self.decided.add(site)
                self.unchecked.add(site)

    def _follow(self, site: Site, lister: Site, course: Course | Problem | None, sections: Sequence[Section]) -> None:
        if isinstance(course, Problem):
            raise SendlockError(course)
        survey, old = self._survey, parse_source(site.written, site.at, "plugin")
        if course and course.status == "diverged":
            survey.problems.append(left_behind(course, lister))
            self.decided.add(site)
            return
        folder = parse_source(lister.written, lister.at, "plugin")
        marketplace, name = self._read(folder, course.target.commit if course else ""), old.item.folder_name
        if name not in marketplace.plugins:
            message = f'{folder.item} no longer lists "{name}", so {site.written} stays'
            hint = "to follow the plugin's own repository, drop `marketplace:`"
            survey.problems.append(Problem("not-found", message, site.at, hint, "warning"))
            self.decided.add(site)
            return
        new = marketplace.source_of(name, site.at)
        if not new.is_local:
            survey.allowed.require(new.url_at(DEFAULT_BRANCH), site.at)
        if old.location and new.location and not (old.is_fixed and new.is_fixed):
            # A range or a branch is the user's choice, and an entry with no fixed version follows its repository.
            is_same_place = old.item.repository == new.item.repository
            new = new.at_version(old.version) if is_same_place else new
        else:
            self.decided.add(site)
        if has_changed := (new.item, new.address) != (old.item, old.address):
            was, now = (each.version if is_commit(each.version) else "" for each in (old, new))
            survey.rewrites.append(Rewrite(site, new.spelling, Revision(now), was))
            self.decided.add(site)
        # The lock holds the marketplace's file only if that helps to define the plugin or lists its dependencies.
        read_at = {r.commit for section in sections for r in section.resources if r.url == marketplace_file(folder)}
        if has_changed or (course and read_at - {course.target.commit}):
            self.moving.add(site)
            if course and folder.is_fixed and course.status == "outdated":
                version = course.target.commit if is_commit(folder.version) else course.target.name
                text = folder.at_version(version).spelling
                survey.rewrites.append(Rewrite(lister, text, course.target, course.current.commit, course.old_tags))

    def _read(self, folder: SkillSource, commit: str) -> Marketplace:
        survey, folder = self._survey, folder.at_version(commit)
        file = marketplace_file(folder)
        if folder.is_local:
            if (data := survey.workspace.read(file)) is None:
                raise error("not-found", f"{file} does not exist", hint="correct `marketplace:`, or drop it")
            return Marketplace.read(folder, data)
        (answer,) = Fetcher.unlocked(survey.origins, survey.allowed, whole=True).get([Want(file, False)])
        if isinstance(answer, Problem):
            raise SendlockError(answer)
        return Marketplace.read(folder, answer.data)
