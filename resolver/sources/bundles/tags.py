"""The tags under which a bundle is found when its address names none."""

from collections.abc import Collection, Iterable
from itertools import chain

from lockfiles.model import Resource, content_key


def tags_for(locks: Iterable[Collection[Resource]]) -> list[str]:
    """The `cache key` of all the locks together, then that of each, so that a run with one of them finds it too."""
    each = [resources for resources in locks if resources]
    keys = [content_key(chain.from_iterable(each)), *sorted(map(content_key, each))] if each else []
    return list(dict.fromkeys(keys))
