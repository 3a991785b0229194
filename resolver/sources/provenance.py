"""Whether a commit is its repository's own. A forge serves the commits of forks under the parent's name too."""

from collections.abc import Iterable, Mapping
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, NamedTuple

from resolver.manifest.allowlist import AllowList
from resolver.manifest.policy import Policy, RepositoryCommit
from resolver.manifest.urls import Location, short_repository
from resolver.problems import Problem

if TYPE_CHECKING:
    from resolver.sources.origins import Origins


class _Question(NamedTuple):
    location: Location
    allowed: AllowList


class Provenance:
    """The origins' answers in one run. None is stored, since a branch may be deleted and a store may be forged."""

    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._answers: dict[RepositoryCommit, bool | Problem | None] = {}
        """Whether each commit is its repository's own, or None while the question is under way."""
        self._expected: dict[RepositoryCommit, _Question] = {}
        self._asked_early: set[str] = set()

    def expect(self, location: Location, commit: str, allowed: AllowList, policy: Policy) -> None:
        """Note a commit that `refusals` will be asked about, so that the question can travel beside its fetch."""
        pinned = RepositoryCommit(location.repository, commit)
        may_ask = not (self._origins.network.offline or self._origins.bundles or pinned in policy.accept_commits)
        if may_ask and pinned.repository not in self._asked_early:
            self._expected[pinned] = _Question(location, allowed)

    def send_expected(self) -> None:
        """Ask about the expected commits. A repository is asked early only once, however long a chain of pins is."""
        expected, self._expected = self._expected, {}
        self._asked_early.update(pinned.repository for pinned in expected)
        self._ask(expected)

    def refusals(
        self, places: Mapping[RepositoryCommit, Location], allowed: AllowList, policy: Policy
    ) -> dict[RepositoryCommit, Problem]:
        """An error for each commit that no branch or tag contains, or whose origin does not answer.

        The origin is not asked offline, nor about a commit that a bundle holds. The run's warnings then say so.
        """
        origins = self._origins
        doubted = sorted(places.keys() - policy.accept_commits)
        if origins.network.offline:
            self._warn_unasked(doubted, "we are offline", "run `sendlock lock --check` with the network")
            return {}
        if origins.bundles and doubted:
            bundled = origins.bundles.holding({pinned.commit for pinned in doubted})
            hint = "run `sendlock lock --check` with the network and no bundle"
            self._warn_unasked([pinned for pinned in doubted if pinned.commit in bundled], "a bundle holds them", hint)
            doubted = [pinned for pinned in doubted if pinned.commit not in bundled]
        self._expected.clear()
        self._ask({pinned: _Question(places[pinned], allowed) for pinned in doubted})
        while any(self._answers[pinned] is None for pinned in doubted):
            origins.step()
        return {
            pinned: _refusal(pinned, answer, policy)
            for pinned in doubted
            if (answer := self._answers[pinned]) is not True
        }

    def _ask(self, questions: Mapping[RepositoryCommit, _Question]) -> None:
        batches: dict[str, list[RepositoryCommit]] = {}
        for pinned in questions:
            if pinned not in self._answers:
                self._answers[pinned] = None
                batches.setdefault(pinned.repository, []).append(pinned)
        for batch in batches.values():
            question, call = questions[batch[0]], methodcaller("containing", {pinned.commit for pinned in batch})
            self._origins.ask(question.location, question.allowed, call, partial(self._arrived, batch))

    def _arrived(self, batch: list[RepositoryCommit], contained: set[str] | Problem) -> None:
        for pinned in batch:
            self._answers[pinned] = contained if isinstance(contained, Problem) else pinned.commit in contained

    def _warn_unasked(self, commits: Iterable[RepositoryCommit], reason: str, hint: str) -> None:
        if details := tuple(map(str, commits)):
            message = f"the origin was not asked whether these commits are its own: {reason}"
            self._origins.warnings.append(Problem("origin-not-asked", message, None, hint, "warning", details=details))


def _refusal(pinned: RepositoryCommit, answer: bool | Problem | None, policy: Policy) -> Problem:
    name = short_repository(pinned.repository)
    if isinstance(answer, Problem):
        message = f"could not check that the commit {pinned.commit} belongs to {name}: {answer.message}"
        hint = f"{answer.hint}; with --offline the origin is not asked"
        return answer._replace(message=message, hint=hint.removeprefix("; "))
    message = f"no branch or tag of {name} contains the commit {pinned.commit}, so it may be from a fork"
    hint = f"pin a commit of the repository itself; if you trust this one, add {pinned} to accept_commits"
    return Problem("foreign-commit", message, hint=f"{hint} in {policy.accepting_file}")
