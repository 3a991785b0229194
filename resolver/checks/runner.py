"""What `lint` may demand and advise, given the release of fullsend that runs the agents."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from resolver.agents.harness import Block, Layer
from resolver.agents.pinned import direct_uses
from resolver.agents.run import AgentsRun
from resolver.agents.runner import Release, Runner, read_runners, running_release, stated_release
from resolver.checks.findings import is_upstream, warning
from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.problems import Position, Problem, Problems, SendlockError

# Overlays, FULLSEND_WORK_ITEM_URL, the required policy and the shared allow-list all arrived between these releases.
_FIRST_THAT_MAY_BE_CURRENT = "v0.37.0"
_FIRST_KNOWN_CURRENT = "v0.54.0"


class RunnerRules:
    """The origin is asked what a floating version stands for only when a finding in the user's files turns on it."""

    def __init__(self, run: AgentsRun) -> None:
        self._origins = run.origins
        self._runners: list[Runner] = []
        self.problems = Problems()
        """A workflow that cannot be read."""
        with self.problems:
            self._runners = read_runners(run.workspace)

    def older_release(self, at: Position, than: str = _FIRST_KNOWN_CURRENT) -> Release | None:
        """The runner, if it may lack what that release has. `at` is the place of the finding."""
        release = self._release_for(at)
        return release if release and release.precedes(than) else None

    def is_known_current(self, at: Position) -> bool:
        release = self._release_for(at)
        return bool(release and release.version and not self.older_release(at))

    def check_layer(self, layer: Layer) -> Iterator[Problem]:
        if layer.overlays and (
            release := self.older_release(at := layer.overlays[0].when.at, _FIRST_THAT_MAY_BE_CURRENT)
        ):
            hint = f"write forge: blocks instead, or upgrade fullsend at {release.at.file}:{release.at.line}"
            yield warning("older-runner", f"fullsend {release.tag} ignores overlays", at, hint)

    def check_composed(self, harness: Block, own: Layer) -> Iterator[Problem]:
        allowed, at = AllowList(entry.value for entry in own.allowed), Position(own.file, 1, "allowed_remote_resources")
        prefixes = sorted({prefix_for(use.url) for use in direct_uses(harness) if not allowed.allows(use.url)})
        if prefixes and (release := self.older_release(at, _FIRST_THAT_MAY_BE_CURRENT)):
            message = f"fullsend {release.tag} loads a URL only if the harness's own allowed_remote_resources covers it"
            yield warning("older-runner", message, at, f"list {' and '.join(prefixes)} in this file too")

    def _release_for(self, at: Position) -> Release | None:
        is_stated = all(runner.stated for runner in self._runners)
        return stated_release(self._runners) if is_stated or is_upstream(at) else self._asked_release

    @cached_property
    def _asked_release(self) -> Release | None:
        with suppress(SendlockError):
            if self._origins:
                return running_release(self._runners, self._origins)
        return stated_release(self._runners)
