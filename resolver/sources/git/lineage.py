"""Which commits descend from which, read from the commits that are newer than a pin."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from resolver.sources.git.objects import Objects

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


def reachable(history: Objects, tips: Iterable[str]) -> set[str]:
    """The tips and all their ancestors that `history` leads to."""
    pending = list(tips)
    seen = set(pending)
    while pending:
        found = history.get(pending.pop())
        parents = set(found.links(b"parent")) - seen if found and found.type == b"commit" else set()
        seen |= parents
        pending += parents
    return seen


class Lineage:
    """The history between `start` and some `tips`, in one request. Parents are named by id, so none can be forged."""

    def __init__(self, remote: Remote, start: str, tips: Iterable[str]) -> None:
        self._history = remote.history(set(tips) - {start}, without=[start])
        self._behind: dict[str, set[str]] = {}

    def descends(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor`, which is `start` or a descendant of it, is `commit` or lies behind it."""
        if commit not in self._behind:
            self._behind[commit] = reachable(self._history, [commit])
        return ancestor in self._behind[commit]
