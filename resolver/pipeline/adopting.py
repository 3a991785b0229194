"""Reading pins and limits from fullsend's `lock.yaml`, in a project that has no `sendlock.lock`."""

from collections.abc import Sequence

from lockfiles.model import Resource, Scope
from resolver.content import Content
from resolver.graph.direct import declared_by
from resolver.graph.wants import Use
from resolver.manifest.allowlist import AllowList
from resolver.sources.supply import Supply
from resolver.sources.trust import Pins

Listed = Sequence[tuple[Use, str]]
"""The resources that `lock.yaml` lists, each with its digest."""


def adopted_pins(listed: Listed) -> Pins:
    return Pins({use.want.key: Resource(use.want.url, use.kind, digest) for use, digest in listed}, {})


def adopted_scope(listed: Listed, supply: Supply, allowed: AllowList) -> Scope:
    """Infer `--max-depth 0`, which fullsend does not record, from an entry that omits its skills' dependencies."""
    uses = [use for use, _ in listed]
    if any(use.role in ("dependency", "skill-policy") for use in uses):
        return Scope()
    skills = [use.want for use in uses if use.kind == "skill" and use.want.pin and allowed.allows(use.want.url)]
    for skill, answer in zip(skills, supply.get(skills), strict=True):
        if isinstance(answer, Content) and declared_by(skill.url, answer).uses:
            return Scope(max_depth=0)
    return Scope()
