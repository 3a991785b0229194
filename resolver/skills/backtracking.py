"""Searching other versions with resolvelib when the skills' best versions conflict."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver

from resolver.problems import Problem, SendlockError, error
from resolver.skills.solver import Catalog, Choice, Need, candidates, fits
from resolver.skills.sources import Item

_ROUNDS_PER_ITEM = 200


def backtrack(roots: Sequence[Need], catalog: Catalog, size: int) -> Mapping[Item, Choice]:
    hint = "narrow the version ranges, or list fewer skills"
    rounds = _ROUNDS_PER_ITEM * (size + 10)
    try:
        return Resolver(_Provider(catalog), BaseReporter()).resolve(roots, max_rounds=rounds).mapping
    except ResolutionImpossible as impossible:
        raise SendlockError(*_explain([cause.requirement for cause in impossible.causes], catalog)) from None
    except ResolutionTooDeep:
        raise error("limit-exceeded", f"found no solution within the limit of {rounds:,} steps", hint=hint) from None


class _Provider(AbstractProvider[Need, Choice, Item]):
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._first_need: dict[Item, Need] = {}

    def identify(self, requirement_or_candidate: Need | Choice) -> Item:
        return requirement_or_candidate.source.item

    def get_preference(
        self,
        identifier: Item,
        resolutions: Mapping[Item, Choice],
        candidates: Mapping[Item, Iterator[Choice]],
        information: Mapping[Item, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> tuple[bool, int, Item]:
        """Rank the items of the last conflict first, then the items nearest to the manifest."""
        clashed = any(cause.requirement.source.item == identifier for cause in backtrack_causes)
        return not clashed, len(self._first_need[identifier].chain), identifier

    def find_matches(
        self,
        identifier: Item,
        requirements: Mapping[Item, Iterator[Need]],
        incompatibilities: Mapping[Item, Iterator[Choice]],
    ) -> Callable[[], Iterator[Choice]]:
        needs, refused = list(requirements[identifier]), set(incompatibilities[identifier])
        via = self._first_need.setdefault(identifier, needs[0]) if needs else self._first_need[identifier]

        def matches() -> Iterator[Choice]:
            offered = candidates(needs or [via], self._catalog)
            return (
                choice for choice in offered if choice not in refused and self._catalog.needs(choice, via) is not None
            )

        return matches

    def is_satisfied_by(self, requirement: Need, candidate: Choice) -> bool:
        return fits(requirement, candidate, self._catalog)

    def get_dependencies(self, candidate: Choice) -> Iterable[Need]:
        return self._catalog.needs(candidate, self._first_need[candidate.source.item]) or ()


def _explain(causes: Sequence[Need], catalog: Catalog) -> Iterator[Problem]:
    by_item: dict[Item, dict[Need, None]] = {}
    for need in causes:
        by_item.setdefault(need.source.item, {})[need] = None
    for item, (first, *others) in by_item.items():
        if any(need.source.version != first.source.version for need in others):
            chains = tuple(f"{' -> '.join([*need.chain, str(need.source)])} ({need.at})" for need in (first, *others))
            hint = "widen or change one of these versions: a project holds one version of each skill"
            yield Problem("conflict", f"no version of {item} satisfies all who need it", first.at, hint, details=chains)
        elif next(candidates([first], catalog), None):
            message = f"{item} does not exist at any version that matches {first.source.version}"
            yield Problem("not-found", message, first.at, "check the path and its case", chain=first.chain)
        else:
            message = f"no tag of {item.repository} matches {first.source.version}"
            yield Problem("no-version", message, first.at, _other_tags(first, catalog.tags(first)), chain=first.chain)


def _other_tags(need: Need, tags: Sequence[str]) -> str:
    if not tags:
        return "it has no tag like v1.2.3; name a branch or commit"
    if (span := need.source.range) and not span.own_tag(tags[0]):
        return f"its tags are of other packages ({', '.join(tags[:5])}); name one, as in {need.source.item}@^{tags[0]}"
    return f"the newest are {', '.join(tags[:5])}"
