"""`lock.yaml`, which teammates may still write with `fullsend lock`.

This module renders an agent's entry, adopts the pins of an existing entry, and checks an entry against its agent.
"""

import posixpath
from collections.abc import Iterator, Mapping, Sequence

from lockfiles import fullsend
from lockfiles.digests import file_digest, is_commit, tree_digest
from lockfiles.fullsend import Dependency, Entry
from lockfiles.model import Kind, Resource, Scope
from resolver.agents.pinned import declared_by, direct_uses
from resolver.agents.resolve import Agent, Variant
from resolver.content import Blob, Content
from resolver.graph.wants import Role, Use, Want
from resolver.manifest.allowlist import AllowList
from resolver.manifest.urls import Location, is_url, parse_url, split_pin
from resolver.problems import Position, Problem
from resolver.sources.fetcher import Fetcher
from resolver.sources.trust import Pins
from resolver.store.locks import FullsendLock

_ALWAYS_LOADED: tuple[Role, ...] = ("provider", "profile", "dependency")
_LISTED_PER_FIELD: tuple[Role, ...] = ("agent", "policy", "skill", "plugin")


Listed = Sequence[tuple[Use, str]]
"""The resources that `lock.yaml` lists, each with its digest."""


LACKING_BYTES = frozenset({"not-cached", "unproved"})
"""The codes of errors that mean that content is unavailable, and not that a manifest is wrong."""

_RELOCK = "run `sendlock lock`"
_REWRITE = "find out who changed lock.yaml or a base; `sendlock lock` writes it afresh"


def why_left_out(agent: Agent) -> Problem | None:
    """Return a warning if no single entry in `lock.yaml` could serve all of the agent's variants."""
    if not agent.has_every_variant:
        reason = "it has too many overlays with skills or pinned URLs"
    elif any(direct_uses(block) for layer in agent.target.in_config for block in layer.blocks()):
        reason = "its entry in the config names URLs, which only some releases of fullsend read"
    elif len({_always_loaded(variant) for variant in agent.variants}) > 1:
        reason = "its pinned providers, profiles or skill dependencies differ between forges or overlays"
    else:
        return None
    message = f"agent {agent.target.name} is left out of lock.yaml: {reason}"
    hint = "no action is needed: sendlock.lock pins it, and fullsend runs it from the cache"
    return Problem("left-out", message, Position(agent.chain[0].layer.file), hint, "warning")


def entry_of(agent: Agent) -> Entry:
    own = agent.chain[0]
    may_leak = len(agent.variants) > 1 or any(layer.overlays for layer in agent.layers)
    may_leak = may_leak and any(variant.direct for variant in agent.variants)
    uses: dict[tuple[str, str], Use] = {}
    for variant in agent.variants:
        for use in _renumbered(variant, own.layer.origin.name) if own.use and agent.chain[1:] else variant.inherited:
            if not (may_leak and use.is_conditional and use.role in _ALWAYS_LOADED):
                uses.setdefault(("inherited", use.url), use)
        for use in variant.direct:
            shared = "policy" if use.role == "skill-policy" else use.role
            uses.setdefault((use.label if use.role in _LISTED_PER_FIELD else shared, use.url), use)
    name = f"{agent.target.name}.yaml" if own.use else posixpath.basename(own.layer.origin.name)
    return Entry(f"harness/{name}", own.digest, tuple(dependency_of(use, agent) for use in uses.values()))


def dependency_of(use: Use, agent: Agent) -> Dependency:
    content = agent.contents[use.want.url]
    files = tuple((path, blob.digest) for path, blob in content.files.items())
    return Dependency(use.label, use.url, content.digest, use.type, files)


def use_of(dependency: Dependency, at: Position) -> Use:
    """Read a use back from `lock.yaml`, in which only the name of the field shows the kind and the role."""
    field, url, digest, type = dependency.field, dependency.url, dependency.sha256, dependency.type
    role: Role = "other"
    if field.startswith(("skills[https://", "policy[")):
        role = "dependency" if field.startswith("skills") else "skill-policy"
    kind: Kind = "file"
    want = Want(url, is_tree=False, pin=digest if type == "file" else "")
    if type == "directory":
        kind = "plugin" if field.startswith("plugins[") else "skill" if "skills[" in field else "scripts"
        is_direct = isinstance(address := parse_url(url), Location) and address.view == "tree"
        folder = url if is_direct else url.rpartition("/")[0] + ("/" if kind == "scripts" else "")
        want = Want(folder, is_tree=True, pin=digest if is_direct else "")
    return Use(want, kind, at, "", field, url, type, role)


def adopted_pins(listed: Listed) -> Pins:
    return Pins({use.want.key: Resource(use.want.url, use.kind, digest) for use, digest in listed}, {})


def adopted_scope(listed: Listed, fetcher: Fetcher, allowed: AllowList) -> Scope:
    """Infer `--max-depth 0`, which fullsend does not record, from an entry that omits its skills' dependencies."""
    uses = [use for use, _ in listed]
    if any(use.role in ("dependency", "skill-policy") for use in uses):
        return Scope()
    skills = [use.want for use in uses if use.kind == "skill" and use.want.pin and allowed.allows(use.want.url)]
    for skill, answer in zip(skills, fetcher.get(skills), strict=True):
        if isinstance(answer, Content) and declared_by(skill.url, answer).uses:
            return Scope(max_depth=0)
    return Scope()


def piece_of(agent: Agent, stored: FullsendLock, *, keep_digest: bool) -> Blob | None:
    """Return the text of the agent's entry in `lock.yaml`, or None if it gets no entry."""
    name = agent.target.name
    if agent.problems.failed or not agent.contents or why_left_out(agent):
        return None
    entry = entry_of(agent)
    # A checkout that git turned to CRLF must not rewrite what everybody else has.
    _, with_lf, _ = _own_digests(agent)
    if keep_digest and with_lf != entry.sha256 and name in stored.pieces and stored.entry(name).sha256 == with_lf:
        entry = entry._replace(sha256=with_lf)
    data = fullsend.render(name, entry).encode()
    # An unchanged entry is held once, since the whole file may be large.
    old, digest = stored.pieces.get(name), file_digest(data)
    return old if old and old.digest == digest else Blob(digest, data)


def check_entry(agent: Agent, piece: Blob | None, stored: FullsendLock) -> Iterator[Problem]:
    """Check the agent's entry in `lock.yaml`. It may differ from ours if it is current and lists nothing extra."""
    name, at = agent.target.name, stored.at(agent.target.name)
    errors = {problem.code for problem in agent.problems if problem.severity == "error"}
    if name not in stored.pieces:
        if piece:
            yield no_entry(name, stored)._replace(severity="warning")
    elif errors <= LACKING_BYTES and not (
        piece and piece == stored.pieces[name] and agent.chain[0].digest.encode() in piece.data
    ):
        yield from _check_harness(agent, stored.entry(name).sha256, at)
        # While content is missing from the cache, a dependency that looks extra may come from that content.
        if stored.entry(name).sha256 in _own_digests(agent) and agent.variants and "not-cached" not in errors:
            yield from _check_dependencies(agent, stored.entry(name), at)


def no_entry(name: str, stored: FullsendLock) -> Problem:
    return Problem("lock-yaml-incomplete", f"lock.yaml has no entry for agent {name}", stored.at(name), _RELOCK)


def no_agent(name: str, stored: FullsendLock) -> Problem:
    return Problem("stale-lock", f"there is no agent {name} any more", stored.at(name), _RELOCK)


def check_first_lock(agents: Mapping[str, Agent], stored: FullsendLock) -> Iterator[Problem]:
    """Check each digest that `lock.yaml` gives at a commit against the origin. If they differ, one was altered."""
    for name in sorted(agents.keys() & stored.pieces.keys()):
        known = _digests(agents[name])
        for dependency in stored.entry(name).dependencies:
            url, digest = dependency.url, dependency.sha256
            if is_commit(parse_url(url).ref) and digest not in known.get(url, {digest}):
                message = (
                    f"lock.yaml gives the {dependency.type} {url} the digest {digest}, but its origin gives another"
                )
                hint = "find out who changed lock.yaml; `sendlock lock --update` accepts the origin's content"
                yield Problem("lock-mismatch", message, stored.at(name), hint)


def _always_loaded(variant: Variant) -> tuple[str, ...]:
    return tuple(use.url for use in variant.direct if use.role in _ALWAYS_LOADED)


def _renumbered(variant: Variant, own: str) -> Sequence[Use]:
    """Return the inherited uses as fullsend lists them for an agent that is registered by URL and has a base.

    The agent's skills come before its other files, which are numbered by their position in the merged lists.
    """
    harness = variant.harness
    lists = {
        "host_files[{}].src": [file.src for file in harness.host_files],
        "openshell.profiles[{}]": harness.profiles,
        "providers[{}]": harness.providers,
        "plugins[{}]": [plugin.path for plugin in harness.plugins],
    }
    labels = {item.at: label.format(slot) for label, items in lists.items() for slot, item in enumerate(items)}
    uses = [
        use._replace(label=labels.get(use.at, use.label)) if use.parent == own and not use.is_conditional else use
        for use in variant.inherited
    ]

    def rank(use: Use) -> int:
        if use.parent != own or use.want.pin:
            return 0
        return 1 if use.role in ("skill", "override") and not use.is_conditional else 2

    return sorted(uses, key=rank)


def _own_digests(agent: Agent) -> tuple[str, str, str]:
    """Return the digests of the agent's own harness: as it is, with LF and with CRLF. No base is needed for them."""
    source = agent.target.source.value
    if is_url(source):
        return (split_pin(source)[1],) * 3
    data = agent.chain[0].data if agent.chain else agent.workspace.read(source) or b""
    with_lf = data.replace(b"\r\n", b"\n")
    return file_digest(data), file_digest(with_lf), file_digest(with_lf.replace(b"\n", b"\r\n"))


def _check_harness(agent: Agent, recorded: str, at: Position) -> Iterator[Problem]:
    own, with_lf, with_crlf = _own_digests(agent)
    name = agent.target.name
    if recorded not in (own, with_lf, with_crlf):
        yield Problem("stale-lock", f"the entry of agent {name} is stale: its harness has changed", at, _RELOCK)
    elif recorded != own:
        message = f"the harness of agent {name} was locked with other line endings, so fullsend will ignore its entry"
        undo = "add `.fullsend/** eol=lf` to .gitattributes and clone again; to keep CRLF, run `sendlock lock --update`"
        yield Problem("line-endings", message, at, undo if recorded == with_lf else _RELOCK, "warning")


def _check_dependencies(agent: Agent, entry: fullsend.Entry, at: Position) -> Iterator[Problem]:
    known = _digests(agent)
    for dependency in entry.dependencies:
        url, digest = dependency.url, dependency.sha256
        if url not in known:
            message = f"{url} does not follow from the harness of agent {agent.target.name}"
        elif known[url] and digest not in known[url]:
            message = f"{url} has the digest {digest}, which is not the locked one"
        elif dependency.files and tree_digest(dict(dependency.files)) != digest:
            message = f"the files listed for {url} do not add up to its digest"
        else:
            continue
        yield Problem("lock-mismatch", message, at, _REWRITE)
    for url in sorted(_must_list(agent) - {dependency.url for dependency in entry.dependencies}):
        message = f"the entry of agent {agent.target.name} lacks {url}, so fullsend would run the agent without it"
        yield Problem("lock-mismatch", message, at, _REWRITE)


def _must_list(agent: Agent) -> set[str]:
    """The pinned URLs that all variants share, less those that fullsend does not need listed."""
    by_variant = ((*direct_uses(variant.harness), *variant.direct) for variant in agent.variants)
    return set.intersection(
        *({use.url for use in uses if use.role not in ("skill-policy", "override")} for uses in by_variant)
    )


def _digests(agent: Agent) -> dict[str, set[str]]:
    """Return each URL that fullsend may have locked for the agent, with its possible digests where they are known."""
    known: dict[str, set[str]] = {}
    for use in agent.uses():
        content = agent.contents.get(use.want.url)
        digests = {content.digest} if content else set()
        if content and use.kind == "scripts" and (script := content.files.get(use.url.rpartition("/")[2])):
            # After a network failure, fullsend locks a script without its folder.
            digests.add(script.digest)
        for url in (use.url, f"{use.url}plugin.json") if use.kind == "plugin" else (use.url,):
            known.setdefault(url, set()).update(digests)
    return known
