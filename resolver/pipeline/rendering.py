"""Keeping `lock.yaml` in step with the resolved agents, beside teammates who may still run `fullsend lock`."""

from collections.abc import Iterator, Mapping

from lockfiles import fullsend
from lockfiles.digests import file_digest, is_commit
from resolver.graph.agent import Agent
from resolver.graph.replay import entry_of, why_left_out
from resolver.pipeline.stored import FullsendLock
from resolver.problems import Problem
from resolver.sources.urls import locate

_RELOCK = "run `sendlock lock`"


def piece_of(agent: Agent, stored: FullsendLock, *, keep_digest: bool) -> str | None:
    """The agent's piece of the file, or None if it gets no entry."""
    name = agent.target.name
    if not agent.contents or why_left_out(agent):
        return None
    entry = entry_of(agent)
    piece = fullsend.render(name, entry)
    if stored.pieces.get(name, piece) != piece:
        # A checkout whose line endings git converted must not rewrite what everybody else has.
        recorded = stored.entry(name).sha256
        if keep_digest and recorded != entry.sha256 and recorded in _digests_by_line_ending(agent):
            return fullsend.render(name, entry._replace(sha256=recorded))
    return piece


def _digests_by_line_ending(agent: Agent) -> set[str]:
    own = agent.chain[0]
    unix = own.data.replace(b"\r\n", b"\n")
    return set() if own.use else {file_digest(unix), file_digest(unix.replace(b"\n", b"\r\n"))}


def check_entry(agent: Agent, piece: str | None, stored: FullsendLock) -> Iterator[Problem]:
    """An entry need not be the one we would write, as long as it is current and adds nothing of its own."""
    name, at = agent.target.name, stored.at(agent.target.name)
    if name not in stored.pieces:
        if piece:
            yield Problem("lock-yaml-incomplete", f"lock.yaml has no entry for agent {name}", at, _RELOCK, "warning")
        return
    is_ours = stored.pieces[name] == piece
    if is_ours and agent.chain[0].digest in (piece or ""):
        return
    entry = stored.entry(name)
    if entry.sha256 in _digests_by_line_ending(agent) - {agent.chain[0].digest}:
        message = f"the line endings of {agent.layers[0].file} were converted, so fullsend will ignore its entry here"
        yield Problem("line-endings", message, at, "mark .fullsend/** as `-text` in .gitattributes", "warning")
    elif entry.sha256 != agent.chain[0].digest:
        yield Problem("stale-lock", f"the entry of agent {name} is stale: its harness has changed", at, _RELOCK)
        return
    known = _digests(agent)
    for dependency in entry.dependencies:
        if dependency.url not in known:
            message = f"{dependency.url} does not follow from the harness of agent {name}"
        elif dependency.sha256 not in known[dependency.url]:
            message = f"{dependency.url} has the digest {dependency.sha256}, which is not the locked one"
        else:
            continue
        yield Problem("lock-mismatch", message, at, "find out who changed lock.yaml; `sendlock lock` writes it afresh")


def check_first_lock(agents: Mapping[str, Agent], stored: FullsendLock) -> Iterator[Problem]:
    """What fullsend locked at a commit must be what the origin gives now: a difference means that one was altered."""
    known = {url: digests for agent in agents.values() for url, digests in _digests(agent).items()}
    for name in stored.pieces:
        for _, url, digest, type, _ in stored.entry(name).dependencies:
            location = locate(url)
            if location and is_commit(location.ref) and digest not in known.get(url, {digest}):
                message = f"lock.yaml gives the {type} {url} the digest {digest}, but its origin gives another"
                hint = "find out who changed lock.yaml; `sendlock lock --update` takes the origin's word"
                yield Problem("lock-mismatch", message, stored.at(name), hint)


def _digests(agent: Agent) -> dict[str, set[str]]:
    """Each URL that fullsend may have locked for the agent, with the digests that it may have."""
    known: dict[str, set[str]] = {}
    for use in agent.uses():
        content = agent.contents[use.want.url]
        known.setdefault(use.url, set()).add(content.digest)
        if use.kind == "plugin":
            known.setdefault(f"{use.url}plugin.json", set()).add(content.digest)
        elif use.kind == "scripts" and (script := content.files.get(use.url.rpartition("/")[2])):
            # After a network failure, fullsend locks a script without its folder.
            known[use.url].add(script.digest)
    return known
