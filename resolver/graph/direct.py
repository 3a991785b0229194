"""The pinned URLs left in a composed harness, and the dependencies that their skills declare."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urljoin

from lockfiles.model import Kind, Scope
from resolver.content import Content
from resolver.graph.contents import check_content
from resolver.graph.trail import Trail
from resolver.graph.wants import Steps, Use, Want
from resolver.manifest.harness import Block, Setting
from resolver.manifest.rules import url_problem
from resolver.manifest.skill import Frontmatter, parse_frontmatter
from resolver.manifest.urls import is_url
from resolver.problems import Problem, Problems


def direct_uses(harness: Block) -> list[Use]:
    """Labelled by position in the merged lists."""
    return [
        Use.pinned(setting.value, kind, setting.at, setting.origin.name, label)
        for label, setting, kind in references(harness)
        if is_url(setting.value)
    ]


def references(harness: Block) -> Iterator[tuple[str, Setting[str], Kind]]:
    """Each field that may hold a pinned URL, with its label and what it must name."""
    yield from ((field, harness.values[field], "file") for field in ("agent", "policy") if field in harness.values)
    for slot, entry in enumerate(harness.skills):
        yield f"skills[{slot}]", entry.source, "skill"
        yield from (
            (f"skills[{slot}].overrides[{key}]", value, "file") for key, value in (entry.overrides or {}).items()
        )
    yield from ((f"plugins[{slot}]", plugin.path, "plugin") for slot, plugin in enumerate(harness.plugins))
    yield from ((f"openshell.profiles[{slot}]", profile, "file") for slot, profile in enumerate(harness.profiles))
    yield from ((f"providers[{slot}]", provider, "file") for slot, provider in enumerate(harness.providers))


def is_dependency(use: Use) -> bool:
    """Whether a SKILL.md, and not the harness, brought this skill in."""
    return use.label.startswith("skills[https://")


class Declared(NamedTuple):
    uses: tuple[Use, ...] = ()
    problems: tuple[Problem, ...] = ()


def declared_by(url: str, content: Content) -> Declared:
    marker = content.files.get("SKILL.md")
    return _declared(url, marker.data) if marker else Declared()


@lru_cache(maxsize=1 << 12)
def frontmatter_of(url: str, marker: bytes) -> Frontmatter:
    return parse_frontmatter(marker, f"{url.rstrip('/')}/SKILL.md")


@lru_cache(maxsize=1 << 12)
def _declared(url: str, marker: bytes) -> Declared:
    front = frontmatter_of(url, marker)
    if not front.needs_are_known:
        return Declared((), tuple(flaw._replace(severity="error") for flaw in front.flaws))
    labels = [f"skills[{url}:dep{index}]" for index in range(len(front.dependencies))]
    written = [
        *zip(front.dependencies, labels, strict=True),
        *([(front.policy, f"policy[{url}]")] if front.policy else []),
    ]
    uses, problems = [], list(front.flaws)
    for (text, at), label in written:
        kind: Kind = "skill" if label.startswith("skills") else "file"
        target = _joined(url, text)
        if problem := url_problem(target, kind, at):
            problems.append(problem)
        else:
            uses.append(Use.pinned(target, kind, at, url, label))
    return Declared(tuple(uses), tuple(problems))


def _joined(skill: str, reference: str) -> str:
    """By RFC 3986, so a bare name is a sibling of the skill. What is no relative reference stays as written."""
    try:
        return reference if "://" in reference else urljoin(skill, reference)
    except ValueError:
        return reference


def fetch_closure(trail: Trail, uses: Sequence[Use], scope: Scope) -> Steps[None]:
    """Fetch level by level, so that the depth-first walk that follows never waits."""
    wants: set[Want] = set()
    urls: set[str] = set()
    for level in range(scope.max_depth + 1):
        for use in uses:
            wants.add(use.want)
            urls.add(use.url)
            if len(urls) > scope.max_resources:
                message = f"exceeded maximum resource count of {scope.max_resources}"
                raise trail.failure(Problem("limit-exceeded", message, use.at, "raise --max-resources"), use.parent)
        yield from trail.fetch(uses)
        if level < scope.max_depth:
            skills = ((use.url, content) for use in uses if use.kind == "skill" and (content := trail.peek(use)))
            uses = [*{use.want: use for s in skills for use in declared_by(*s).uses if use.want not in wants}.values()]
        if not uses:
            return


class DirectWalk:
    """Takes one variant's resources depth first, recording each after its own dependencies."""

    def __init__(self, trail: Trail, scope: Scope, problems: Problems) -> None:
        self._trail = trail
        self._scope = scope
        self._problems = problems
        self._first: dict[str, Use] = {}
        self._open: set[str] = set()
        self._recorded: list[Use] = []

    def walk(self, uses: Sequence[Use]) -> list[Use]:
        for use in uses:
            with self._problems:
                self._visit(use, level=0)
        return self._recorded

    def _visit(self, use: Use, level: int) -> None:
        if use.url in self._open:
            message = f"circular dependency detected: {self._trail.cycle(use.parent, use.url)}"
            raise self._trail.failure(Problem("cycle", message, use.at, "remove one of these dependencies"), use.parent)
        if first := self._first.get(use.url):
            self._revisit(use, first)
            return
        self._first[use.url] = use
        content = self._trail.take(use)
        check_content(use, content)
        if use.kind == "skill" and self._scope.max_depth:
            self._follow(use, declared_by(use.url, content), level)
        self._recorded.append(use)

    def _revisit(self, use: Use, first: Use) -> None:
        if first.want != use.want:
            chains = tuple(
                f"{u.want.pin} via {' -> '.join(self._trail.chain(u.parent))} ({u.at.field})" for u in (first, use)
            )
            message = f"conflicting integrity hashes for {use.url}"
            hint = f"use one pin in both places; `sendlock hash {use.url}` prints the right one"
            raise self._trail.failure(Problem("conflict", message, use.at, hint, details=chains), use.parent)
        if self._trail.peek(use):
            check_content(use, self._trail.take(use))
            # One file may fill two fields, and a replayed lock needs an entry for each. A skill is loaded only once.
            if use.kind != "skill":
                self._recorded.append(use)

    def _follow(self, skill: Use, declared: Declared, level: int) -> None:
        self._problems += (
            p._replace(chain=self._trail.chain(skill.url)) if p.severity == "error" else p for p in declared.problems
        )
        if declared.uses and level >= self._scope.max_depth:
            message = f"exceeded maximum dependency depth of {self._scope.max_depth}"
            raise self._trail.failure(
                Problem("limit-exceeded", message, declared.uses[0].at, "raise --max-depth"), skill.url
            )
        self._open.add(skill.url)
        for use in declared.uses:
            with self._problems:
                self._visit(use, level + 1)
        self._open.remove(skill.url)
