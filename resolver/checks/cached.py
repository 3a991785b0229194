"""How `.fullsend-cache/` differs from the lock. Entries and keys that are not locked are none of our business."""

from collections.abc import Iterator, Mapping

from resolver.graph.wants import Use
from resolver.pipeline.agents import AgentsRun
from resolver.problems import Position, Problem
from resolver.store.fullsend_cache import index_keys
from resolver.store.litter import check_bytecode, is_litter
from resolver.store.stamp import CACHE_DIR, CACHE_ENTRIES, URL_INDEX

_REPAIR = "run `sendlock fetch` to restore it"


def check_cache(run: AgentsRun, *, strict: bool) -> Iterator[Problem]:
    """`run` has been resolved, with or without errors."""
    if run.is_first_lock:
        uses = run.stored_uses(run.stored.pieces)
        locked = {(digest, use.want.is_tree): use.want.url for use, digest in uses}
    else:
        pins = run.pins.resources
        # An agent whose base is damaged leads nowhere, but its entry in `lock.yaml` still names its files.
        listed = run.stored_uses(name for name, agent in run.agents.items() if not agent.variants)
        known = [*run.inherited_uses(), *(use for use, _ in listed)]
        uses = [(use, pins[use.want.key].sha256) for use in known if use.want.key in pins]
        locked = {(r.sha256, r.is_tree): r.url for section in run.before.sections for r in section.resources}
    broken = {entry: url for entry, url in locked.items() if not run.cache.is_intact(*entry)}
    if broken and not any(run.cache.has(digest) for digest, _ in locked):
        # As in every fresh clone, where a list of all the files would only bury the cause.
        at = Position(run.workspace.label(CACHE_DIR))
        yield Problem("cache-drift", "every locked entry is missing from the cache", at, "run `sendlock fetch`")
        return
    for (digest, is_tree), url in broken.items():
        drift = run.cache.drift(digest, is_tree, _listings(run, digest))
        folder, label = (name(f"{CACHE_ENTRIES}/{digest}") for name in (run.workspace.path, run.workspace.label))
        litter = {path for path in drift.unexpected if is_litter(folder, path)}
        yield from check_bytecode(folder, litter, label, "sendlock fetch", strict=strict)
        lines = drift._replace(unexpected=tuple(path for path in drift.unexpected if path not in litter)).lines(label)
        if lines or not litter or not run.cache.content(digest, is_tree):
            message = f"the cached copy of {url} differs from the lock"
            yield Problem("cache-drift", message, None, _REPAIR, details=lines)
    index = run.cache.url_index()
    if wrong := sorted({line for use, digest in uses for line in _wrong_keys(run, index, use, digest)}):
        at = Position(run.workspace.label(URL_INDEX))
        yield Problem("index-drift", "the URL index differs from the lock", at, _REPAIR, details=tuple(wrong))


def _listings(run: AgentsRun, digest: str) -> Iterator[Mapping[str, str]]:
    """What `lock.yaml` says that the folder holds."""
    for name in (name for name, piece in run.stored.pieces.items() if digest in piece):
        yield from (dict(item.files) for item in run.stored.entry(name).dependencies if item.sha256 == digest)


def _wrong_keys(run: AgentsRun, index: Mapping[str, str], use: Use, digest: str) -> Iterator[str]:
    keys = index_keys(use)
    # In a cache that fullsend filled, only the keys that it needs are sure to be there.
    required = keys[: 1 if use.kind == "scripts" else 2] if run.is_first_lock else keys
    for key in keys:
        if key not in index:
            if key in required:
                yield f"missing    {key}"
        elif index[key] != digest and index[key] not in _file_digests(run, key, digest):
            yield f"wrong      {key}"


def _file_digests(run: AgentsRun, key: str, tree: str) -> Iterator[str]:
    """A folder's bare key is the URL of a file in it, and holds that file's digest once any agent has used the file."""
    if locked := run.pins.resources.get((key, False)):
        yield locked.sha256
    folder = run.cache.content(tree, is_tree=True)
    if folder and key.startswith("https://") and (file := folder.files.get(key.rpartition("/")[2])):
        yield file.digest
