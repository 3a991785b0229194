"""The runner: the release of fullsend that a project's workflows run, and how they run it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lockfiles.digests import is_commit
from resolver.files import shown
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location
from resolver.manifest.versions import Version, newest_first, parse_version
from resolver.manifest.workspace import Workspace
from resolver.problems import Position, Problem, SendlockError, error
from resolver.project import FULLSEND_DIR
from resolver.sources.origins import Origins
from resolver.store.checkout import Checkout
from resolver.yamltext.fields import Field, Fields

if TYPE_CHECKING:
    from resolver.sources.git.protocol import Refs

FULLSEND = Location("github.com", "fullsend-ai/fullsend", "HEAD", "", "raw", "github")
STOCK_AGENTS = FULLSEND._replace(project="fullsend-ai/agents")
FULLSEND_HOSTS = AllowList(
    f"https://{host}/{place.project}/"
    for host in ("github.com", "raw.githubusercontent.com")
    for place in (FULLSEND, STOCK_AGENTS)
)

_WORKFLOWS = ".github/workflows"
_GITLAB_JOB = ".gitlab/ci/fullsend-agent.yml"
_BUNDLED_RUNNER = "vendor-manifest.yaml"
_REUSABLE = r"(?i)(?:fullsend-ai/fullsend|\.|\./\.fullsend)/\.github/workflows/reusable-([a-z]+)\.ya?ml(?:@(.+))?"
_STAGES = ("dispatch", "triage", "code", "review", "fix", "retro", "prioritize")
_ACTION = r"(?i)fullsend-ai/fullsend@.+"
_LATEST = "latest"


class Runner(NamedTuple):
    """One job that runs fullsend."""

    at: Position
    ref: str
    """The version as written: a tag, a branch, a commit, `latest`, or an expression that only the job can expand."""
    stated: str
    """The release that `ref` is, or that the comment beside a commit names. Empty if only the origin can tell."""
    is_reusable: bool = False
    """Whether the job calls fullsend's reusable workflow, to which no step can be added."""
    workflow_release: str = ""
    """The stated release of that workflow, which the `fullsend_version` input does not change."""

    @property
    def is_release_tag(self) -> bool:
        """Whether the origin has nothing to add to `stated`."""
        return bool(self.stated) and not is_commit(self.ref)


class Release(NamedTuple):
    """The release of fullsend that a job runs."""

    tag: str
    """Empty for a build that has no tag, which takes its agents from `main`."""
    at: Position

    @property
    def version(self) -> Version | None:
        return parse_version(self.tag)

    def precedes(self, tag: str) -> bool:
        """Whether this is a release older than `tag`."""
        own, other = self.version, parse_version(tag)
        return own is not None and other is not None and own < other


def read_runners(workspace: Workspace) -> list[Runner]:
    """Find the jobs that run fullsend in the repository around a `.fullsend` directory. Raises SendlockError."""
    checkout = Checkout.around(workspace.folder)
    root = os.path.relpath(checkout.root, workspace.folder).replace(os.sep, "/") if checkout else ".."
    runners: list[Runner] = []
    for name in workspace.names(f"{root}/{_WORKFLOWS}"):
        if name.endswith((".yml", ".yaml")):
            runners += _Workflow(workspace, f"{root}/{_WORKFLOWS}/{name}").runners(root)
    return runners or list(_Workflow(workspace, f"{root}/{_GITLAB_JOB}").gitlab_runners())


def stated_release(runners: Iterable[Runner]) -> Release | None:
    """The oldest release that the workflows name outright."""
    return _oldest(Release(runner.stated, runner.at) for runner in runners if runner.stated)


def running_release(runners: Sequence[Runner], origins: Origins) -> Release | None:
    """The oldest release that any job runs, or None if there is no job. Raises SendlockError."""
    refs: Refs | Problem | None = None
    releases = []
    for runner in runners:
        if "${{" in runner.ref:
            message = f"the version of fullsend is {runner.ref}, which only the workflow can expand"
            raise error("unknown-release", message, runner.at, hint="name the release with --to, as in --to v0.36.0")
        if runner.is_release_tag:
            releases.append(Release(runner.stated, runner.at))
            continue
        refs = refs or origins.refs([FULLSEND], FULLSEND_HOSTS)[0]
        releases.append(Release(_tag_of(runner, refs), runner.at))
    return _oldest(releases)


def _tag_of(runner: Runner, refs: Refs | Problem) -> str:
    """A commit's own tag outranks the comment beside it, which a hand edit may have left behind."""
    if isinstance(refs, Problem):
        if runner.stated:
            return runner.stated
        message = f"could not find out which release of fullsend {runner.ref} is: {refs.message}"
        raise SendlockError(refs._replace(message=message, at=runner.at))
    if runner.ref == _LATEST:
        return next(iter(newest_first(refs.tags)), "")
    commit = runner.ref if is_commit(runner.ref) else refs.find(runner.ref)
    if commit is None:
        hint = "correct the workflow, or name the release with --to"
        raise error("unknown-release", f'fullsend has no release or branch "{runner.ref}"', runner.at, hint=hint)
    tags = newest_first((tag for tag, tagged in refs.tags.items() if tagged == commit), releases_only=False)
    return tags[0] if tags and runner.stated not in tags else runner.stated


def _oldest(releases: Iterable[Release]) -> Release | None:
    return min(releases, key=lambda release: (release.version is None, release.version or ()), default=None)


def _release_named(ref: str) -> str:
    """fullsend takes a version with or without its `v`."""
    tag = "v" + ref.removeprefix("refs/tags/").removeprefix("v")
    return tag if parse_version(tag) else ""


class _Workflow:
    """One file of CI jobs. It is parsed only if it seems to call fullsend, so no other workflow can fail a command."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace = workspace
        self._label = shown(os.path.normpath(workspace.path(name)))
        self._data = (workspace.read(name) if not os.path.isdir(workspace.path(name)) else None) or b""

    def runners(self, root: str) -> Iterator[Runner]:
        if not re.search(rb"(?i)fullsend-ai/fullsend[@/]|\./(\.fullsend/)?\.github/workflows/reusable-", self._data):
            return
        for job in _members(_members(Field.parse(self._data, self._label))["jobs"]).values():
            fields = _members(job)
            if runner := self._reusable(fields):
                yield runner
            for step in map(_members, fields["steps"].items()):
                if re.fullmatch(_ACTION, step["uses"].text()) and self._is_ours(_members(step["with"]), root):
                    version = _members(step["with"])["version"]
                    yield self._runner(version.text().strip() or _LATEST, (version or step["uses"]).at)

    def gitlab_runners(self) -> Iterator[Runner]:
        for number, line in enumerate(self._data.decode(errors="replace").splitlines(), 1):
            if found := re.match(r'\s*FULLSEND_VERSION="([\w.+/-]+)"', line):
                yield self._runner(found[1], Position(self._label, number))

    def _reusable(self, job: Fields) -> Runner | None:
        called = re.fullmatch(_REUSABLE, job["uses"].text())
        if not called or called[1] not in _STAGES:
            return None
        if not called[2]:
            return self._bundled()
        runner = self._runner(called[2], job["uses"].at)
        version = _members(job["with"])["fullsend_version"]
        chosen = self._runner(version.text().strip(), version.at) if version.text().strip() else runner
        return chosen._replace(is_reusable=True, workflow_release=runner.stated)

    def _bundled(self) -> Runner | None:
        """fullsend can copy its workflows and its executable into a repository, and then notes their version."""
        if (data := self._workspace.read(_BUNDLED_RUNNER)) is None:
            return None
        noted = _members(Field.parse(data, self._workspace.label(_BUNDLED_RUNNER)))
        release = _release_named(noted["cli_version"].text())
        return Runner(noted["cli_version"].at, release or "main", release, True, release)

    def _is_ours(self, inputs: Fields, root: str) -> bool:
        """Whether a step's `fullsend-dir` may be this directory."""
        folder = inputs["fullsend-dir"].text().removeprefix("${{ github.workspace }}").strip("/")
        named = os.path.normpath(os.path.join(self._workspace.folder, root, folder))
        return "$" in folder or self._workspace.folder in (named, os.path.join(named, FULLSEND_DIR))

    def _runner(self, ref: str, at: Position) -> Runner:
        comment = self._data.splitlines()[at.line - 1].decode(errors="replace").partition("#")[2]
        words = re.findall(r"\w[\w.+-]*\w", comment) if is_commit(ref) else [ref]
        return Runner(at, ref, next(filter(None, map(_release_named, words)), ""))


def _members(field: Field) -> Fields:
    """GitHub allows an expression in place of some mappings."""
    is_expression = not (field.is_mapping or field.is_list) and field.text().startswith("${{")
    return Fields(field) if is_expression else field.mapping(repeats=True)
