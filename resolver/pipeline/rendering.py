"""Keeping `lock.yaml` in step with the resolved agents, beside teammates who may still run `fullsend lock`."""

from collections.abc import Iterator, Mapping

from lockfiles import fullsend
from lockfiles.digests import file_digest, is_commit, tree_digest
from resolver.graph.agent import Agent
from resolver.graph.direct import direct_uses
from resolver.graph.replay import entry_of, why_left_out
from resolver.manifest.urls import is_url, locate, split_pin
from resolver.pipeline.stored import FullsendLock
from resolver.problems import Position, Problem

LACKING_BYTES = frozenset({"not-cached", "unproved"})
"""The codes of errors that mean that content is unavailable, and not that a manifest is wrong."""

_RELOCK = "run `sendlock lock`"
_REWRITE = "find out who changed lock.yaml or a base; `sendlock lock` writes it afresh"


def piece_of(agent: Agent, stored: FullsendLock, *, keep_digest: bool) -> str | None:
    """Return the text of the agent's entry in `lock.yaml`, or None if it gets no entry."""
    name = agent.target.name
    if agent.problems.failed or not agent.contents or why_left_out(agent):
        return None
    entry = entry_of(agent)
    # A checkout that git turned to CRLF must not rewrite what everybody else has.
    _, with_lf, _ = _own_digests(agent)
    if keep_digest and with_lf != entry.sha256 and name in stored.pieces and stored.entry(name).sha256 == with_lf:
        entry = entry._replace(sha256=with_lf)
    return fullsend.render(name, entry)


def _own_digests(agent: Agent) -> tuple[str, str, str]:
    """Return the digests of the agent's own harness: as it is, with LF and with CRLF. No base is needed for them."""
    source = agent.target.source.value
    if is_url(source):
        return (split_pin(source)[1],) * 3
    data = agent.chain[0].data if agent.chain else agent.workspace.read(source) or b""
    with_lf = data.replace(b"\r\n", b"\n")
    return file_digest(data), file_digest(with_lf), file_digest(with_lf.replace(b"\n", b"\r\n"))


def check_entry(agent: Agent, piece: str | None, stored: FullsendLock) -> Iterator[Problem]:
    """Check the agent's entry in `lock.yaml`. It may differ from ours if it is current and lists nothing extra."""
    name, at = agent.target.name, stored.at(agent.target.name)
    errors = {problem.code for problem in agent.problems if problem.severity == "error"}
    if name not in stored.pieces:
        if piece:
            yield no_entry(name, stored)._replace(severity="warning")
    elif errors <= LACKING_BYTES and not (stored.pieces[name] == piece and agent.chain[0].digest in (piece or "")):
        yield from _check_harness(agent, stored.entry(name).sha256, at)
        # While content is missing from the cache, a dependency that looks extra may come from that content.
        if stored.entry(name).sha256 in _own_digests(agent) and agent.variants and "not-cached" not in errors:
            yield from _check_dependencies(agent, stored.entry(name), at)


def no_entry(name: str, stored: FullsendLock) -> Problem:
    return Problem("lock-yaml-incomplete", f"lock.yaml has no entry for agent {name}", stored.at(name), _RELOCK)


def no_agent(name: str, stored: FullsendLock) -> Problem:
    return Problem("stale-lock", f"there is no agent {name} any more", stored.at(name), _RELOCK)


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


def check_first_lock(agents: Mapping[str, Agent], stored: FullsendLock) -> Iterator[Problem]:
    """Check each digest that `lock.yaml` gives at a commit against the origin. If they differ, one was altered."""
    for name in sorted(agents.keys() & stored.pieces.keys()):
        known = _digests(agents[name])
        for dependency in stored.entry(name).dependencies:
            url, digest = dependency.url, dependency.sha256
            location = locate(url)
            if location and is_commit(location.ref) and digest not in known.get(url, {digest}):
                message = (
                    f"lock.yaml gives the {dependency.type} {url} the digest {digest}, but its origin gives another"
                )
                hint = "find out who changed lock.yaml; `sendlock lock --update` accepts the origin's content"
                yield Problem("lock-mismatch", message, stored.at(name), hint)


def _digests(agent: Agent) -> dict[str, set[str]]:
    """Each URL that fullsend may have locked for the agent, with the digests that it may have, if they are known."""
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
