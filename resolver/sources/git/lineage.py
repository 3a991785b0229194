"""Which commits descend from which, read from the commits that are newer than a pin."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resolver.sources.git.remote import Remote


class Lineage:
    """The history between `start` and some `tips`, in one request. Parents are named by id, so none can be forged."""

    def __init__(self, remote: Remote, start: str, tips: Iterable[str]) -> None:
        history = remote.history(set(tips) - {start}, without=[start])
        self._parents = {key: found.links(b"parent") for key, found in history.items() if found.type == b"commit"}

    def descends(self, commit: str, ancestor: str) -> bool:
        """Whether `ancestor`, which is `start` or a descendant of it, is `commit` or lies behind it."""
        pending, seen = [commit], {commit}
        while pending and ancestor not in seen:
            parents = [parent for parent in self._parents.get(pending.pop(), ()) if parent not in seen]
            seen.update(parents)
            pending += parents
        return ancestor in seen
