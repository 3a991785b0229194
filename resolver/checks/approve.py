"""`approve`: records that locked content has been reviewed."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lockfiles.model import Resource, Section
from resolver.files import shown
from resolver.manifest.urls import short_repository, split_pin
from resolver.manifest.workspace import Workspace
from resolver.pipeline.context import Context
from resolver.policy.reviews import CONFLICT_MARKERS, Approval, Subject, dump_reviews, parse_reviews, reviews_paths
from resolver.policy.rules import place_of
from resolver.problems import Problem, Problems, did_you_mean, error
from resolver.project import Project, as_names
from resolver.run import Run
from resolver.sources.trust import FROZEN


class ApprovalReport(NamedTuple):
    added: tuple[Approval, ...]
    written: tuple[str, ...]
    warnings: tuple[Problem, ...] = ()


def approve(
    project: Project, names: Sequence[str] = (), *, note: str = "", baseline: bool = False, merge: bool = False
) -> ApprovalReport:
    """Record the locked content and modes of these entries or resources in `sendlock-reviews.toml`.

    `baseline` records them, or with no name everything, as exempt and not as reviewed. `merge` repairs a file with
    conflict markers. Raises SendlockError, also for a stale lock.
    """
    names = as_names(names)
    if not (names or baseline or merge):
        raise error("usage", "name what you have reviewed", hint="`sendlock audit` lists what lacks a review")
    with Context(project, enforcement=None) as context:
        runs = list(context.open(FROZEN))
        context.resolve_current(*runs)
    _refuse_unknown(names, runs)
    by_file: dict[str, list[Resource]] = {}
    asked = set(map(_plain, names))
    for run in runs:
        chosen = (each for known, each in _candidates(run) if known & asked or (baseline and not names))
        by_file.setdefault(reviews_paths(run.workspace)[0], []).extend(chosen)
    added, edits = list[Approval](), {}
    with Context(project, hold={*project.folders(), *map(os.path.dirname, by_file)}) as writing:
        for path, resources in by_file.items():
            before = Workspace(os.path.dirname(path)).read(path)
            recorded = _recorded(before, path, merge=merge)
            new = _new_approvals(resources, recorded, note, is_exempt=baseline)
            reviewed = {Subject.of(each) for each in new}
            kept = (each for each in recorded if not (each.is_exempt and Subject.of(each) in reviewed))
            if (new or (merge and before)) and (after := dump_reviews([*kept, *new])) != before:
                edits[path] = after
            added += new
        written = writing.write([], edits).written
    return ApprovalReport(tuple(added), written, context.warnings)


def short_name(resource: Resource) -> str:
    """Return the name by which `approve` takes one resource: `OWNER/REPO/PATH`."""
    return short_repository(place_of(resource))


def _plain(name: str) -> str:
    return split_pin(name)[0].rstrip("/").lower()


def _names_of(section: Section, resource: Resource) -> set[str]:
    names = section.name, section.title, resource.url, short_name(resource), f"sha256:{resource.sha256}"
    return set(map(_plain, names))


def _candidates(run: Run) -> Iterator[tuple[set[str], Resource]]:
    return ((_names_of(section, each), each) for section in run.after.sections for each in section.resources)


def _refuse_unknown(names: Sequence[str], runs: Sequence[Run]) -> None:
    known = {name for run in runs for each, _ in _candidates(run) for name in each}
    sections = [section for run in runs for section in run.after.sections]
    problems = Problems()
    for name in names:
        titles = [section.title for section in sections if section.name.lower() == name.lower()]
        if _plain(name) not in known:
            hint = did_you_mean(name, known, "`sendlock audit` lists what lacks a review; local files need none")
            problems.append(Problem("not-found", f'nothing that is locked is named "{name}"', hint=hint))
        elif titles[1:]:
            hint = "write " + " or ".join(f'"{title}"' for title in titles)
            problems.append(Problem("usage", f'several entries are named "{name}"', hint=hint))
    problems.raise_errors()


def _recorded(data: bytes | None, path: str, *, merge: bool) -> list[Approval]:
    if data and merge:
        # Each approval is one line, and where both sides made the file, its frame is the same in both.
        data = b"\n".join(line for line in data.splitlines() if not line.startswith(CONFLICT_MARKERS))
    return [] if data is None else parse_reviews(data, shown(path))


def _new_approvals(
    resources: Sequence[Resource], recorded: Sequence[Approval], note: str, *, is_exempt: bool
) -> list[Approval]:
    """A review replaces an exemption, and a second review is kept only for the sake of a new note."""
    covered = {Subject.of(each) for each in recorded if is_exempt or (not each.is_exempt and note in ("", each.note))}
    wanted = {Subject.of(resource): resource for resource in sorted(resources, reverse=True)}
    return sorted(Approval.of(each, note, is_exempt=is_exempt) for key, each in wanted.items() if key not in covered)
