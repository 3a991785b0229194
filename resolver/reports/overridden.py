"""The files that a run's entries override."""

from collections.abc import Collection

from lockfiles.model import Section
from resolver.manifest.entries import OverriddenFile as OverriddenFile
from resolver.problems import Problems
from resolver.run import Run


def overrides_in(run: Run, sections: Collection[Section], problems: Problems) -> set[OverriddenFile]:
    return run.overridden_files(sections, problems)
