"""Proving that what is on disk is what was locked, with no network, store or memo."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from resolver.agents.cache import FullsendCache, index_keys
from resolver.agents.effective import runnable
from resolver.agents.images import floating_images
from resolver.agents.lock_yaml import LACKING_BYTES, no_entry
from resolver.agents.roster import built_in_note
from resolver.agents.run import AgentsRun, refuse_strays
from resolver.agents.vendored import VendoredCache
from resolver.confinement import is_remote
from resolver.graph.wants import Use
from resolver.installer.ownership import installed_agents
from resolver.pipeline.context import Context
from resolver.problems import Position, Problem, Problems, distinct
from resolver.project import Project
from resolver.run import Run
from resolver.sources.trust import FROZEN
from resolver.store.litter import check_bytecode, is_litter
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX

_REPAIR = "run `sendlock fetch` to restore it"
_NOT_INSTALLED_HERE = Problem(
    "not-covered",
    "the installed copies of a remote project's skills are not checked",
    hint="run `sendlock verify` in a clone",
    severity="note",
)


class Verification(NamedTuple):
    resources: int
    """How many locked resources were checked."""
    problems: tuple[Problem, ...]
    built_in_agents: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    """These two are what the lock does not cover."""
    is_vendored: bool = False
    """Whether the project commits its cache."""

    @property
    def ok(self) -> bool:
        return not Problems(self.problems).failed


def verify(project: Project, *, strict: bool = False, if_vendored: bool = False) -> Verification:
    """Check manifests against the lock, and every cached or installed byte against the lock. Nothing is repaired.

    With `strict`, what the lock does not cover is an error: an agent, an image with no digest, cached bytecode, or
    a namesake of a locked skill. With `if_vendored`, only the agents are checked, and only if their cache is committed.
    Raises SendlockError only if a manifest or lock cannot be read.
    """
    folder = project.fullsend_dir
    is_vendored = folder is not None and VendoredCache(FullsendCache(folder)).is_committed()
    if if_vendored and not is_vendored:
        # No run is opened, so nothing else would notice a wrong folder.
        if folder:
            refuse_strays(folder)
        return Verification(0, ())
    if is_remote() and folder and not is_vendored:
        from resolver.pipeline.commands import fetch

        # A remote project has no cache of its own, so it is checked as a fresh clone would be in CI.
        fetch(project._replace(skills_dir=None))
    problems = Problems()
    with Context(project, only="agents" if if_vendored else None, fetches=False) as context:
        runs = context.open(FROZEN)
        for agents in runs.agents:
            problems += context.resolve_leniently(agents)
            problems += [*_check_cache(agents, strict=strict), *_check_coverage(agents, strict=strict)]
            problems += _check_installed_agents(agents, project, strict=strict)
            if is_vendored:
                from resolver.checks.committed import check_committed

                problems += check_committed(agents)
            problems += [*_resolution_problems(agents), *agents.staleness(), *agents.check_rendered()]
        for skills in runs.skills:
            from resolver.installer.verify import check_installed

            problems += context.resolve_leniently(skills)
            problems += [*_resolution_problems(skills), *(() if skills.problems.failed else skills.staleness())]
            problems += [_NOT_INSTALLED_HERE] if is_remote() else check_installed(skills, strict=strict)
    resources = sum(len(run.pins.resources) for run in runs)
    built_in = tuple(name for run in runs.agents for name in run.roster.unpinned)
    images = sorted({image for run in runs for image in run.images()})
    return Verification(resources, distinct(problems), built_in, tuple(images), is_vendored)


def _check_installed_agents(run: AgentsRun, project: Project, *, strict: bool) -> Problems:
    """Compare what `install --agent` wrote with the agents' skills. Most projects have none, so the import waits."""
    problems = Problems()
    for place, scope in () if run.problems.failed or is_remote() else installed_agents(project):
        from resolver.installer.agent_skills import check_composed

        with problems:
            problems += check_composed(run, place, scope, strict=strict)
    return problems


def _resolution_problems(run: Run) -> Iterator[Problem]:
    """Leave out missing bytes, which are reported by file, and built-in agents, which are reported as not covered."""
    return (problem for problem in run.problems if problem.code not in (*LACKING_BYTES, "built-in-agent"))


def _check_coverage(run: AgentsRun, *, strict: bool) -> Iterator[Problem]:
    """Agents that load something which no lock lists."""
    if strict:
        yield from (problem._replace(severity="error") for problem in floating_images(runnable(run).values()))
        yield from (built_in_note(name)._replace(severity="error") for name in run.roster.unpinned)
    for name, agent in run.agents.items():
        unlisted = {str(problem.at) for problem in agent.problems if problem.code == "unproved"}
        if unlisted and name not in run.stored.pieces:
            yield no_entry(name, run.stored)
        elif unlisted:
            message = f"lock.yaml does not list all that agent {name} needs, so these could not be checked"
            problem = Problem("not-covered", message, run.stored.at(name), "run `sendlock lock`")
            yield problem._replace(severity="error" if strict else "warning", details=tuple(sorted(unlisted)))


def _check_cache(run: AgentsRun, *, strict: bool) -> Iterator[Problem]:
    """Report how `.fullsend-cache` differs from the lock. `run` has been resolved, with or without errors."""
    if run.is_first_lock:
        uses = run.stored_uses(run.stored.pieces)
        locked = {(digest, use.want.is_tree): use.want.url for use, digest in uses}
    else:
        pins = run.pins.resources
        # An agent whose base is damaged leads nowhere, but its entry in `lock.yaml` still names its files.
        listed = run.stored_uses(name for name, agent in run.agents.items() if not agent.variants)
        known = [*run.inherited_uses(), *(use for use, _ in listed)]
        uses = [(use, pins[use.want.key].sha256) for use in known if use.want.key in pins]
        locked = {(r.sha256, r.is_tree): r.url for section in run.before.sections for r in section.resources}
    broken = {entry: url for entry, url in locked.items() if not run.cache.is_intact(*entry)}
    if broken and not any(run.cache.has(digest) for digest, _ in locked):
        # As in every fresh clone, where a list of all the files would only bury the cause.
        at = Position(run.workspace.label(CACHE_DIR))
        yield Problem("cache-drift", "every locked entry is missing from the cache", at, "run `sendlock fetch`")
        return
    for (digest, is_tree), url in broken.items():
        drift = run.cache.drift(digest, is_tree, _listings(run, digest))
        folder, label = (name(f"{CACHE_ENTRIES}/{digest}") for name in (run.workspace.path, run.workspace.label))
        litter = {path for path in drift.unexpected if is_litter(folder, path)}
        yield from check_bytecode(folder, litter, label, "sendlock fetch", strict=strict)
        lines = drift._replace(unexpected=tuple(path for path in drift.unexpected if path not in litter)).lines(label)
        if lines or not litter or not run.cache.content(digest, is_tree):
            message = f"the cached copy of {url} differs from the lock"
            yield Problem("cache-drift", message, None, _REPAIR, details=lines)
    index = run.cache.url_index()
    if wrong := sorted({line for use, digest in uses for line in _wrong_keys(run, index, use, digest)}):
        at = Position(run.workspace.label(URL_INDEX))
        yield Problem("index-drift", "the URL index differs from the lock", at, _REPAIR, details=tuple(wrong))


def _listings(run: AgentsRun, digest: str) -> Iterator[Mapping[str, str]]:
    """What `lock.yaml` says that the folder holds."""
    for name in (name for name, piece in run.stored.pieces.items() if digest.encode() in piece.data):
        yield from (dict(item.files) for item in run.stored.entry(name).dependencies if item.sha256 == digest)


def _wrong_keys(run: AgentsRun, index: Mapping[str, str], use: Use, digest: str) -> Iterator[str]:
    keys = index_keys(use)
    # In a cache that fullsend filled, only the keys that it needs are sure to be there.
    required = keys[: 1 if use.kind == "scripts" else 2] if run.is_first_lock else keys
    for key in keys:
        if key not in index:
            if key in required:
                yield f"missing    {key}"
        elif index[key] != digest and index[key] not in _file_digests(run, key, digest):
            yield f"wrong      {key}"


def _file_digests(run: AgentsRun, key: str, tree: str) -> Iterator[str]:
    """A folder's bare key is the URL of a file in it, and holds that file's digest once any agent has used the file."""
    if locked := run.pins.resources.get((key, False)):
        yield locked.sha256
    folder = run.cache.content(tree, is_tree=True)
    if folder and key.startswith("https://") and (file := folder.files.get(key.rpartition("/")[2])):
        yield file.digest
