"""The pinned URLs left in a composed harness, and the dependencies that their skills declare."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urljoin

from lockfiles.model import Kind, Scope
from resolver.agents.harness import Block
from resolver.content import Content
from resolver.graph.builder import Trail
from resolver.graph.cycles import find_cycle
from resolver.graph.expectations import check_content
from resolver.graph.wants import Role, Steps, Use, Want, kind_of
from resolver.manifest.entries import Setting
from resolver.manifest.frontmatter import Frontmatter, Requirement, parse_frontmatter
from resolver.manifest.urls import is_url, url_problem
from resolver.problems import Problem, Problems


class UrlField(NamedTuple):
    """A field of a harness that may hold a pinned URL."""

    setting: Setting[str]
    role: Role
    label: str
    """The field's name in `lock.yaml`, which numbers it by its position in the merged list."""

    @property
    def kind(self) -> Kind:
        return kind_of(self.role)


def direct_uses(harness: Block) -> list[Use]:
    """Return a use for each URL that the harness holds."""
    return [
        Use.pinned(setting.value, field.kind, setting.at, setting.origin.name, field.label, field.role)
        for field in url_fields(harness)
        if is_url((setting := field.setting).value)
    ]


def url_fields(harness: Block) -> Iterator[UrlField]:
    for role in ("agent", "policy"):
        if role in harness.values:
            yield UrlField(harness.values[role], role, role)
    for slot, entry in enumerate(harness.skills):
        yield UrlField(entry.source, "skill", f"skills[{slot}]")
        for key, value in (entry.overrides or {}).items():
            yield UrlField(value, "override", f"skills[{slot}].overrides[{key}]")
    for slot, plugin in enumerate(harness.plugins):
        yield UrlField(plugin.path, "plugin", f"plugins[{slot}]")
    for slot, profile in enumerate(harness.profiles):
        yield UrlField(profile, "profile", f"openshell.profiles[{slot}]")
    for slot, provider in enumerate(harness.providers):
        yield UrlField(provider, "provider", f"providers[{slot}]")


class Declared(NamedTuple):
    """The dependencies and the policy that a SKILL.md names, and the problems with them."""

    uses: tuple[Use, ...] = ()
    problems: tuple[Problem, ...] = ()


def declared_by(url: str, content: Content) -> Declared:
    marker = content.files.get("SKILL.md")
    return _declared(url, marker.data) if marker else Declared()


@lru_cache(maxsize=1 << 12)
def frontmatter_of(url: str, marker: bytes) -> Frontmatter:
    """Return a skill's frontmatter without the body, which would stay in memory a second time."""
    return parse_frontmatter(marker, f"{url.rstrip('/')}/SKILL.md")._replace(body=b"")


@lru_cache(maxsize=1 << 12)
def _declared(url: str, marker: bytes) -> Declared:
    front = frontmatter_of(url, marker)
    if not front.needs_are_known:
        return Declared((), tuple(flaw._replace(severity="error") for flaw in front.flaws))
    uses, problems = [], list(front.flaws)

    def add(written: Requirement, role: Role, label: str) -> None:
        target, kind = _joined(url, written.text), kind_of(role)
        if problem := url_problem(target, kind, written.at):
            problems.append(problem)
        else:
            uses.append(Use.pinned(target, kind, written.at, url, label, role))

    for index, dependency in enumerate(front.dependencies):
        add(dependency, "dependency", f"skills[{url}:dep{index}]")
    if front.policy:
        add(front.policy, "skill-policy", f"policy[{url}]")
    return Declared(tuple(uses), tuple(problems))


def _joined(skill: str, reference: str) -> str:
    """Join a reference to the skill's URL by RFC 3986, so a bare name is a sibling. Other text stays as written."""
    try:
        return reference if "://" in reference else urljoin(skill, reference)
    except ValueError:
        return reference


def fetch_closure(trail: Trail, uses: Sequence[Use], scope: Scope) -> Steps[None]:
    """Fetch the uses and their dependencies level by level, so that the depth-first walk that follows never waits."""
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
        self._open: list[str] = []
        self._recorded: list[Use] = []

    def walk(self, uses: Sequence[Use]) -> list[Use]:
        for use in uses:
            with self._problems:
                self._visit(use, level=0)
        return self._recorded

    def _visit(self, use: Use, level: int) -> None:
        if use.url in self._open:
            message = f"circular dependency detected: {' -> '.join(find_cycle(pairwise([*self._open, use.url])))}"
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
        self._open.append(skill.url)
        for use in declared.uses:
            with self._problems:
                self._visit(use, level + 1)
        self._open.pop()
