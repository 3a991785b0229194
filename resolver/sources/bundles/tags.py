"""The tags under which a bundle is found when its address names none."""

from collections.abc import Collection, Iterable

from lockfiles.model import Lock, Resource, Section, content_key


def tags_for(locks: Iterable[Collection[Resource]]) -> list[str]:
    """The `cache key` of all the locks together, then that of each, so that a run with one of them finds it too."""
    each = [Lock((Section("agents", "", "", (), tuple(resources)),)) for resources in locks if resources]
    keys = [content_key(each), *sorted(content_key([lock]) for lock in each)] if each else []
    return list(dict.fromkeys(f"sendlock-{key[:40]}" for key in keys))
