"""Proving that what is on disk is what was locked, with no network, store or memo."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from resolver.outputs.fullsend_cache import index_keys
from resolver.pipeline.agents import AgentsRun
from resolver.pipeline.run import Run
from resolver.pipeline.stages import holding, open_runs
from resolver.pipeline.targets import built_in_note
from resolver.problems import Position, Problem, Problems, distinct
from resolver.project import Project
from resolver.sources.supply import FROZEN
from resolver.store.stamp import CACHE_ENTRIES, URL_INDEX

_REPAIR = "run `sendlock fetch` to restore it"


class Verification(NamedTuple):
    resources: int
    """How many locked resources were checked."""
    problems: tuple[Problem, ...]
    built_in_agents: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    """These two are what the lock does not cover."""

    @property
    def ok(self) -> bool:
        return not Problems(self.problems).failed


def verify(project: Project, *, strict: bool = False) -> Verification:
    """Check manifests against the lock, and every cached or installed byte against the lock. Nothing is repaired.

    With `strict`, an agent that the lock does not cover is an error. Raises SendlockError only if a manifest or lock
    cannot be read.
    """
    problems, resources = Problems(), 0
    built_in: tuple[str, ...] = ()
    images: set[str] = set()
    with holding(project):
        for run in open_runs(project, None, FROZEN):
            run.resolve()
            resources += len(run.pins.resources)
            if isinstance(run, AgentsRun):
                problems += _check_cache(run)
                built_in = run.roster.built_in
                harnesses = (variant.harness for agent in run.agents.values() for variant in agent.variants)
                images.update(harness.values["image"].value for harness in harnesses if "image" in harness.values)
            problems += [*_check_manifests(run), *run.check_installed()]
    if strict:
        problems += (built_in_note(name)._replace(severity="error") for name in built_in)
    return Verification(resources, distinct(problems), built_in, tuple(sorted(images)))


def _check_manifests(run: Run) -> Iterator[Problem]:
    """Missing bytes are reported by file, so here they only limit what can be said."""
    unknowable = ("not-cached", "unproved")
    yield from (problem for problem in run.problems if problem.code not in (*unknowable, "built-in-agent"))
    if not run.problems.failed:
        yield from run.staleness()
        yield from run.check_rendered()
    for problem in run.problems:
        if problem.code == "unproved":
            message = problem.message.partition(": we are")[0] + ": no lock lists it"
            yield problem._replace(code="stale-lock", message=message, hint="run `sendlock lock`", severity="warning")


def _check_cache(run: AgentsRun) -> Iterator[Problem]:
    def listings(digest: str) -> Iterator[Mapping[str, str]]:
        for name in (name for name, piece in run.stored.pieces.items() if digest in piece):
            yield from (dict(item.files) for item in run.stored.entry(name).dependencies if item.sha256 == digest)

    locked = {(r.sha256, r.is_tree): r.url for section in run.before.sections for r in section.resources}
    keys = {} if run.is_first_lock else run.url_keys()
    if run.is_first_lock:
        uses = run.stored_uses()
        locked = {(digest, use.want.is_tree): use.want.url for use, digest in uses}
        keys = {key: digest for use, digest in uses for key in index_keys(use)[:1]}
    for (digest, is_tree), url in locked.items():
        if not run.cache.is_intact(digest, is_tree):
            folder = run.workspace.label(f"{CACHE_ENTRIES}/{digest}")
            lines = run.cache.drift(digest, is_tree, listings(digest)).lines(folder)
            yield Problem(
                "cache-drift", f"the cached copy of {url} differs from the lock", None, _REPAIR, details=lines
            )
    index = run.cache.url_index()
    if wrong := [
        f"{'wrong' if key in index else 'missing':<11}{key}" for key in sorted(keys) if index.get(key) != keys[key]
    ]:
        at = Position(run.workspace.label(URL_INDEX))
        yield Problem("index-drift", "the URL index differs from the lock", at, _REPAIR, details=tuple(wrong))
