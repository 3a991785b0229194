"""Taking what `sendlock.lock` would say from fullsend's lock, in a project that has no other."""

from collections.abc import Sequence

from lockfiles.model import Resource, Scope
from resolver.content import Content
from resolver.graph.direct import declared_by, is_dependency
from resolver.graph.wants import Use
from resolver.manifest.allowlist import AllowList
from resolver.sources.supply import Supply
from resolver.sources.trust import Pins

Listed = Sequence[tuple[Use, str]]
"""What `lock.yaml` lists, with each digest."""


def adopted_pins(listed: Listed) -> Pins:
    return Pins({use.want[:2]: Resource(use.want.url, use.kind, digest) for use, digest in listed}, {})


def adopted_scope(listed: Listed, supply: Supply, allowed: AllowList) -> Scope:
    """fullsend records no `--max-depth 0`. It shows in an entry that lists nothing of what its skills declare."""
    uses = [use for use, _ in listed]
    if any(is_dependency(use) or use.label.startswith("policy[") for use in uses):
        return Scope()
    skills = [use.want for use in uses if use.kind == "skill" and use.want.pin and allowed.allows(use.want.url)]
    for skill, answer in zip(skills, supply.get(skills), strict=True):
        if isinstance(answer, Content) and declared_by(skill.url, answer).uses:
            return Scope(max_depth=0)
    return Scope()
