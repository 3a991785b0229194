"""Running one command on many projects, side by side."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from lockfiles.model import Resource, content_key
from resolver.confinement import remote_files
from resolver.files import shown
from resolver.fleet.folders import projects_below, with_outer_policies
from resolver.manifest.urls import Location
from resolver.problems import Position, Problem, Problems, SendlockError, error
from resolver.project import PathArgument, Project
from resolver.sources.network import shared_network
from resolver.sources.sharing import SharedNetwork

if TYPE_CHECKING:
    from resolver.outputs.bundle import BundleReport

PROJECTS_AT_ONCE = 16

# Results wait for those before them, so this many may be done while one project is slow.
_MOST_WAITING = 4 * PROJECTS_AT_ONCE


class Outcome[T](NamedTuple):
    """How a command ended in one project."""

    project: str
    """The project's folder as the user would type it, or its repository and then its folder there."""
    result: T | None
    """What the command returned. None if it raised an error, or if the repository holds no project."""
    problems: tuple[Problem, ...] = ()
    """Why there is no result."""

    @property
    def failed(self) -> bool:
        return Problems(self.problems).failed


class _Member(NamedTuple):
    name: str
    place: Project | Location | Problem


class Fleet:
    """Many projects. `settings` are the keyword arguments of `Project.find`, and hold for all of them."""

    def __init__(self, members: Sequence[_Member], settings: Project) -> None:
        self._members = members
        self._settings = settings

    @classmethod
    def below(cls, folder: PathArgument = ".", **settings: Any) -> Self:
        """Find every project at or below a folder. Raises SendlockError if there is none."""
        like, top, members = Project.find(**settings), os.path.abspath(folder), list[_Member]()

        def unreadable(failure: OSError) -> None:
            members.append(_Member(shown(failure.filename), _disk_problem(failure)))

        for found, project in projects_below(top, like._replace(progress=None), unreadable):
            members.append(_Member(shown(found), with_outer_policies(project, found, top)))
        if not members:
            message = f"there is no .fullsend directory or sendlock.yaml in or below {shown(top)}"
            raise error("no-project", message, hint="run it in the folder that holds the projects")
        return cls(members, like)

    @classmethod
    def listed_in(cls, file: PathArgument, **settings: Any) -> Self:
        """Take every project of the repositories that a file lists. Raises SendlockError if it cannot be read."""
        from resolver.fleet.repository_list import read_repository_list

        listed = read_repository_list(os.fspath(file))
        return cls([_Member(entry.name, entry.place) for entry in listed], Project.find(**settings))

    def run[T](self, command: Callable[[Project], T]) -> Iterator[Outcome[T]]:
        """Call `command` for each project, on several threads, and yield the outcomes in the projects' order.

        What the projects share is fetched once. A remote project is a temporary copy that ends with the call.
        """
        with ExitStack() as exits:
            hosts = {member.place.host for member in self._members if isinstance(member.place, Location)}
            network = SharedNetwork(offline=self._settings.offline, helper_hosts=hosts or None)
            exits.callback(network.close)
            scratch = ""
            if hosts:
                scratch = exits.enter_context(TemporaryDirectory(prefix="sendlock-", ignore_cleanup_errors=True))
            threads = ThreadPoolExecutor(PROJECTS_AT_ONCE)
            exits.push(lambda kind, *_: threads.shutdown(wait=kind is not KeyboardInterrupt, cancel_futures=True))
            visit = partial(self._visit, command, network, scratch)
            for done, outcomes in enumerate(threads.map(visit, self._members, buffersize=_MOST_WAITING), 1):
                if done % (2 * PROJECTS_AT_ONCE) == 0:
                    # A finished project's runs refer to each other, and the collector seldom visits objects that old.
                    gc.collect()
                if self._settings.progress:
                    self._settings.progress(done, len(self._members))
                yield from outcomes

    def cache_key(self) -> tuple[str, list[Outcome[int]]]:
        """Return one key for all that the readable projects lock, and how many resources each locks."""
        from resolver.pipeline.cache import locked_resources

        resources: set[Resource] = set()

        def collect(project: Project) -> int:
            resources.update(locked := set(locked_resources(project)))
            return len({resource.url for resource in locked})

        outcomes = list(self.run(collect))
        return content_key(resources), outcomes

    def bundle(self, destination: PathArgument) -> tuple[BundleReport, list[Outcome[BundleReport]]]:
        """Write one bundle for all projects that are not broken. Return its report, and what each project gave."""
        from resolver.outputs.bundle import Cargo

        cargo = Cargo(destination)
        outcomes = list(self.run(cargo.add_project))
        return cargo.ship_alone(self._settings), outcomes

    def _visit[T](
        self, command: Callable[[Project], T], network: SharedNetwork, scratch: str, member: _Member
    ) -> list[Outcome[T]]:
        if isinstance(member.place, Problem):
            return [Outcome(member.name, None, (member.place,))]
        with shared_network.set(network):
            if isinstance(member.place, Project):
                return [_attempt(member.name, partial(command, member.place))]
            with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
                root = os.path.join(os.path.realpath(folder), member.place.project.rpartition("/")[2])
                visit = partial(self._visit_remote, command, network, member.place, root)
                visited = _attempt(member.name, lambda: list(visit()))
                outcomes = visited.result or [Outcome(member.name, None, visited.problems or (_NO_PROJECT,))]
                return _relabelled(outcomes, {root: member.name, shown(root): member.name})

    def _visit_remote[T](
        self, command: Callable[[Project], T], network: SharedNetwork, place: Location, root: str
    ) -> Iterator[Outcome[T]]:
        from resolver.fleet.remote_copy import RemoteCopy

        def unreadable(failure: OSError) -> None:
            raise failure

        copy = RemoteCopy(network.project_repository(place), place.ref, root)
        for folder, project in list(projects_below(root, self._settings._replace(progress=None), unreadable)):
            with remote_files.set(copy.provide):
                outcome = _attempt(shown(folder), partial(command, project))
            yield outcome


_NO_PROJECT = Problem(
    "no-project",
    "the repository has no .fullsend directory or sendlock.yaml",
    hint="take it off the list, or name the branch that has one, as in OWNER/NAME@BRANCH",
    severity="warning",
)


def _attempt[T](name: str, work: Callable[[], T]) -> Outcome[T]:
    try:
        return Outcome(name, work())
    except SendlockError as failure:
        return Outcome(name, None, failure.problems)
    except OSError as failure:
        return Outcome(name, None, (_disk_problem(failure),))


def _disk_problem(failure: OSError) -> Problem:
    at = Position(shown(failure.filename)) if isinstance(failure.filename, str) else None
    return Problem("disk", failure.strerror or str(failure), at, "check the path, its permissions and the free space")


def _relabelled[V](value: V, names: Mapping[str, str]) -> V:
    """Return a result in which a repository's name stands for its temporary folder."""

    def change(each: Any) -> Any:
        if type(each) is str:
            for folder, name in names.items():
                each = each.replace(folder, name)
            return each
        if type(each) is dict:
            return {change(key): change(item) for key, item in each.items()}
        if isinstance(each, tuple | list):
            rebuild: Callable[[Iterable[Any]], Any] = getattr(each, "_make", type(each))
            return rebuild(map(change, each))
        return each

    changed: V = change(value)
    return changed
