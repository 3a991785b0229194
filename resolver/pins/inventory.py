"""A project's pins in both kinds of manifest, narrowed to the agents, skills and repository that a command names."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from lockfiles.model import Lock
from resolver.agents.config import Config, load_config
from resolver.agents.roster import Roster, built_in_note
from resolver.agents.run import refuse_strays
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import locate, short_ref, short_repository
from resolver.manifest.workspace import Workspace
from resolver.pins.sites import Site, agent_sites, skill_sites
from resolver.problems import Problem, Problems, error
from resolver.project import Project, as_names
from resolver.store.locks import read_lock


class Agents:
    """A `.fullsend` directory, read as far as is asked for."""

    def __init__(self, folder: str) -> None:
        refuse_strays(folder)
        self.workspace = Workspace(folder)
        self.config: Config = load_config(self.workspace)
        self.allowed = AllowList(entry.value for entry in self.config.allowed)

    @cached_property
    def roster(self) -> Roster:
        return Roster.of(self.workspace, self.config)


class Inventory:
    """Construction raises SendlockError for a manifest that cannot be read, and for a name that nothing has."""

    def __init__(self, project: Project, names: Sequence[str] = ()) -> None:
        project.folders()
        self.names = names = as_names(names)
        self.agents = Agents(project.fullsend_dir) if project.fullsend_dir else None
        self.skills = Workspace(project.skills_dir) if project.skills_dir else None
        self.skills_lock = read_lock(self.skills) if self.skills else Lock()
        self.urls = agent_sites(self.agents.workspace, self.agents.config, self.agents.roster) if self.agents else []
        self.entries, self.overrides = skill_sites(self.skills, self.skills_lock) if self.skills else ([], [])
        self.dependency = ""
        """The repository that `--repo` names, if the entries reach it only through their dependencies."""
        if names:
            self._require_known()
            wanted = {name.lower() for name in names}
            self._keep(lambda site: not wanted.isdisjoint(map(str.lower, site.used_by)))

    def built_in(self) -> list[str]:
        """Return the named agents that have no source in the config."""
        return [name.lower() for name in self.names if self.agents and name.lower() in self.agents.roster.built_in]

    def notes(self) -> list[Problem]:
        return [built_in_note(name) for name in self.built_in() if self.agents and not self.agents.roster.find(name)]

    def keep_repository(self, repository: str, to: str | None = None) -> None:
        """Keep the pins on one repository: `OWNER/NAME` on GitHub, `HOST/PROJECT` elsewhere, or the URL of either."""
        wanted = short_repository(repository.lower()).rstrip("/").removesuffix(".git")
        known = _repositories(self._all())
        if wanted not in known and to and self._keep_dependents(wanted, to):
            return
        if wanted not in known:
            hint = f"name one of {', '.join(known)}" if known else "drop --repo"
            raise error("unknown-repository", f"no pin here is on the repository {repository}", hint=hint)
        self._keep(lambda site: site.location is not None and site.repository == wanted)

    def keep_one_repository(self) -> None:
        """A ref means something in one repository only. For a named agent, that is the one with its harness."""
        known = _repositories(self._all())
        if len(known) > 1 and self.names:
            homes = [site for site in self._all() if site.kind == "harness"]
            known = _repositories(homes + self.entries) or known
        if len(known) > 1:
            message = f"--to needs one repository, but these pins are on {', '.join(known)}"
            raise error("usage", message, hint=f"choose one, as in --repo {known[0]}")
        if known:
            self.keep_repository(known[0])

    def _keep_dependents(self, repository: str, ref: str) -> bool:
        """Keep the entries that have a dependency on this ref of the repository, if there are any."""
        places = {
            section.source: place
            for section in self.skills_lock.sections
            for resource in section.resources
            if (place := locate(resource.url))
            and (short_repository(place.repository), short_ref(place.ref)) == (repository, short_ref(ref))
        }
        dependents = [site for site in self.entries if site.written in places]
        if dependents:
            self.dependency = places[dependents[0].written].repository
            self._keep(dependents.__contains__)
        return bool(dependents)

    def _all(self) -> list[Site]:
        return [*self.urls, *self.entries, *self.overrides]

    def _keep(self, is_wanted: Callable[[Site], bool]) -> None:
        for sites in (self.urls, self.entries, self.overrides):
            sites[:] = filter(is_wanted, sites)

    def _require_known(self) -> None:
        known = {name.lower() for site in self._all() for name in site.used_by}
        problems = Problems()
        for name in (name for name in self.names if name.lower() not in known):
            with problems:
                if self.agents and (not self.entries or name.lower() in self.agents.roster.disabled):
                    self.agents.roster.select([name])
                elif not self.agents or not (self.agents.roster.find(name) or name.lower() in self.built_in()):
                    hint = "`sendlock tree` lists what is locked"
                    raise error("unknown-skill", f'there is no agent, skill or subagent "{name}"', hint=hint)
        problems.raise_errors()


def refuse_empty(**options: str | None) -> None:
    """A variable that a script left unset must not pass for "everything" or "the newest"."""
    for option, value in options.items():
        if value == "":
            raise error("usage", f"--{option} is empty", hint="give it a value, or drop it")


def _repositories(sites: Iterable[Site]) -> list[str]:
    return sorted({site.repository for site in sites if site.location})
