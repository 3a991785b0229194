"""`pin`: from URLs as people paste them, and from built-in agents, to pins that can be locked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lockfiles.digests import is_commit
from resolver.agents.config import TOP_FILE
from resolver.agents.config_edits import allow
from resolver.agents.runner import STOCK_AGENTS
from resolver.manifest.allowlist import AllowList, prefix_for
from resolver.manifest.urls import is_url, short_ref, split_pin, url_problem
from resolver.manifest.workspace import Workspace
from resolver.pins.following import revision_of
from resolver.pins.hashes import right_hashes, wrong_hash
from resolver.pins.images import pin_images
from resolver.pins.inventory import Agents, Inventory, refuse_empty
from resolver.pins.locating import Pasted, accepted_form, pin_urls
from resolver.pins.rewriting import Rewrite, rewritten
from resolver.pins.sites import Site
from resolver.pins.status import Revision
from resolver.pins.survey import locked_commits, ref_to_record
from resolver.pipeline.context import Context, load_policy
from resolver.problems import Position, Problem, Problems, distinct, error
from resolver.project import Project
from resolver.request import LockReport
from resolver.skills.manifest import load_skillset
from resolver.sources.origins import Origins
from resolver.sources.trust import LOCKED, ref_of
from resolver.yamltext.editor import Editor

_PLACEHOLDER = "0" * 64


class Pinned(NamedTuple):
    at: Position
    used_by: tuple[str, ...]
    url: str
    """The URL as it now stands, with its `#sha256=`."""


class PinReport(NamedTuple):
    pinned: tuple[Pinned, ...]
    allowed: tuple[str, ...]
    """The prefixes added to the allow-list."""
    lock: LockReport
    images: tuple[Pinned, ...] = ()
    """The images that were pinned. The `url` of each is its name with its digest."""


def pin(
    project: Project, names: Sequence[str] = (), *, to: str | None = None, rehash: bool = False, images: bool = True
) -> PinReport:
    """Pin the loose URLs and floating images of these agents and skills, or all.

    With `to`, register these built-in agents at that ref. With `rehash`, replace each wrong hash with its commit's.
    A locked project stays locked. Raises SendlockError, with nothing written.
    """
    refuse_empty(to=to)
    if to and rehash:
        raise error("usage", "--to and --rehash do not go together", hint="run the command once for each")
    with Context(project, enforcement="new") as context:
        origins, inventory = context.origins, Inventory(project, names)
        built_in = _built_in_sites(inventory, to)
        rewrites: list[Rewrite] = []
        edits: dict[str, bytes] = {}
        added: list[str] = []
        pinned_images: tuple[Pinned, ...] = ()
        problems = Problems()
        if agents := inventory.agents:
            with problems:
                loose = [] if to else _allowed(filter(_is_loose, inventory.urls), agents.allowed)
                rewrites += _pin_all(
                    origins, agents.workspace, loose + built_in, agents.allowed.prefixes, rehash=rehash
                )
                rewrites += _rehash(origins, agents.workspace, agents.allowed, [] if to else inventory.urls, rehash)
                edits |= rewritten(agents.workspace, rewrites)
                added = _extend_allow_list(agents, rewrites, edits)
                if images:
                    found = pin_images(context.open_agents(LOCKED, edits=edits), inventory.names)
                    edits |= found.edits
                    problems += found.problems
                    pinned_images = tuple(Pinned(each.at, each.used_by, each.image) for each in found.pins)
        if inventory.skills and not to:
            overrides = _pin_all(origins, inventory.skills, list(filter(_is_loose, inventory.overrides)), rehash=rehash)
            if hashed := [site for site in (*inventory.entries, *inventory.overrides) if site.digest]:
                overrides += _rehash(
                    origins, inventory.skills, load_skillset(inventory.skills).allowed(), hashed, rehash
                )
            edits |= rewritten(inventory.skills, overrides)
            rewrites += overrides
        problems.raise_errors()
        lock = context.write(context.resolve_edits(edits), edits) if edits else LockReport(0, 0)
    pinned = tuple(Pinned(rewrite.site.at, rewrite.site.used_by, rewrite.text) for rewrite in rewrites)
    lock = lock._replace(warnings=distinct([*lock.warnings, *context.warnings]))
    return PinReport(pinned, tuple(added), lock, pinned_images)


def _rehash(
    origins: Origins, workspace: Workspace, allowed: AllowList, sites: list[Site], is_asked: bool
) -> list[Rewrite]:
    """Return a rewrite for each pin with a wrong hash. Unless that `is_asked` for, such a pin raises SendlockError."""
    rewrites, problems = [], Problems()
    sites = [site for site in sites if not (is_url(site.written) and _is_loose(site))]
    for site, digest in right_hashes(origins, workspace, allowed, sites, to_write=is_asked).items():
        if isinstance(digest, Problem):
            problems.append(digest)
        elif is_asked:
            rewrites.append(
                Rewrite(site, f"{site.written.partition('#')[0]}#sha256={digest}", Revision(), keeps_comment=True)
            )
        else:
            problems.append(wrong_hash(site, digest))
    problems.raise_errors()
    return rewrites


def _built_in_sites(inventory: Inventory, to: str | None) -> list[Site]:
    built_in, agents = inventory.built_in(), inventory.agents
    if to is None:
        if notes := inventory.notes():
            raise error("usage", notes[0].message, hint=notes[0].hint)
        return []
    if not inventory.names:
        raise error("usage", "--to needs the name of a built-in agent", hint=f"as in `sendlock pin review --to {to}`")
    if other := next((name for name in inventory.names if name.lower() not in built_in), None):
        message = f'"{other}" is not a built-in agent without a source'
        raise error("usage", message, hint=f"`sendlock update {other} --to {to}` moves the pins that it has")
    assert agents
    return _stock_sites(agents, built_in, to)


def register_built_in(
    origins: Origins, agents: Agents, names: Iterable[str], ref: str
) -> tuple[dict[str, bytes], list[str]]:
    """Return the edits that pin built-in agents at `ref`, and the prefixes that they allow. Raises SendlockError."""
    rewrites = _pin_all(origins, agents.workspace, _stock_sites(agents, names, ref), agents.allowed.prefixes)
    edits = rewritten(agents.workspace, rewrites)
    return edits, _extend_allow_list(agents, rewrites, edits)


def _stock_sites(agents: Agents, names: Iterable[str], ref: str) -> list[Site]:
    at = Position(agents.workspace.label(TOP_FILE), 0, "agents")
    places = {name: STOCK_AGENTS._replace(ref=ref, path=f"harness/{name}.yaml") for name in names}
    return [Site(place.url, "harness", at, (), (name,), place, is_registration=True) for name, place in places.items()]


def _is_loose(site: Site) -> bool:
    if url_problem(site.written, site.kind, site.at) or site.digest == _PLACEHOLDER:
        return True
    place = site.location
    return place is not None and (not is_commit(place.ref) or place.view != accepted_form(place, site.is_tree).view)


def _allowed(sites: Iterable[Site], allowed: AllowList) -> list[Site]:
    """Return the sites. Raises SendlockError unless each URL is allowed, as pasted or as it will be written."""
    sites, problems = list(sites), Problems()
    for site in sites:
        url = site.written.partition("#")[0]
        if is_url(url) and not allowed.allows(url):
            with problems:
                allowed.require(accepted_form(site.location, site.is_tree).url if site.location else url, site.at)
    problems.raise_errors()
    return sites


def _pin_all(
    origins: Origins, workspace: Workspace, sites: list[Site], allowed: Iterable[str] = (), *, rehash: bool = False
) -> list[Rewrite]:
    """A branch or tag that is locked keeps its commit. Raises SendlockError."""
    locked = locked_commits(workspace, [site for site in sites if site.files])
    commits = [locked.get(ref_of(site.location), "") if site.location and site.files else "" for site in sites]
    within = AllowList([*allowed, *(prefix_for(site.written) for site in sites if is_url(site.written))])
    pasted = [_pasted(site, commit, rehash=rehash) for site, commit in zip(sites, commits, strict=True)]
    answers = pin_urls(origins, pasted, within, load_policy(workspace))
    rewrites, problems = [], Problems()
    for site, commit, answer in zip(sites, commits, answers, strict=True):
        if isinstance(answer, Problem):
            problems.append(answer._replace(at=site.at))
            continue
        rewrite = Rewrite(site, answer.url, Revision(answer.commit))
        if site.location and (name := short_ref(site.location.ref) if commit else answer.ref):
            (refs,) = origins.refs([site.location], within)
            if isinstance(refs, Problem):
                problems.append(refs._replace(at=site.at))
                continue
            target = revision_of(name, answer.commit, refs, site.location)
            rewrite = rewrite._replace(target=target, ref=ref_to_record(site, target, refs.default_branch))
        rewrites.append(rewrite)
    problems.raise_errors()
    return rewrites


def _pasted(site: Site, commit: str, *, rehash: bool) -> Pasted:
    """Return the URL to pin, without its digest if that is malformed, all zeros or to be computed anew."""
    url = site.location._replace(ref=commit).url if site.location and commit else site.written.partition("#")[0]
    pin = "" if rehash or site.digest in ("", _PLACEHOLDER) else f"#sha256={site.digest}"
    return Pasted(url + pin, site.is_tree, site.is_whole)


def _extend_allow_list(agents: Agents, rewrites: list[Rewrite], edits: dict[str, bytes]) -> list[str]:
    """A pasted URL's repository was allowed, but its pin may be on the forge's other host."""
    urls = [url for rewrite in rewrites if not agents.allowed.allows(url := split_pin(rewrite.text)[0])]
    if not urls:
        return []
    workspace = agents.workspace
    editor = Editor(edits.get(workspace.path(TOP_FILE)) or workspace.read(TOP_FILE) or b"", workspace.label(TOP_FILE))
    added = [prefix for url in urls if (prefix := allow(editor, (), url))]
    edits[workspace.path(TOP_FILE)] = editor.data
    return added
