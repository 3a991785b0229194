"""`sendlock.lock`: versioned TOML with one self-contained section for each agent or skill.

A shared resource repeats in every section, so that branches merge cleanly. Reading and writing both handle each
distinct table once, which keeps the repeats cheap.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, get_args

from lockfiles.conflicts import refuse_conflicts
from lockfiles.digests import is_commit, is_digest
from lockfiles.errors import UnreadableLock, refuse_version
from lockfiles.model import Edge, Group, Kind, Lock, PluginSkill, Resource, Scope, Section

FILE_NAME = "sendlock.lock"
VERSION = 2
"""The newest version. A lock has the oldest one that can hold it."""

_PREAMBLES = {version: f"# Written by sendlock. Do not edit.\nversion = {version}\n" for version in (1, VERSION)}
_SECTION_HEADER = r"\n\[(agents|skills|subagents|plugins)\.([A-Za-z0-9_-]+)\]\n"
_SUBMODULE = r"https://\S+/[0-9a-f]{40}"
_PLUGIN_NAME = r"[\w-][\w.-]*"
_DEFAULT_SCOPE = Scope()._asdict()
_KINDS, _GROUPS = get_args(Kind), get_args(Group)

Table = dict[str, Any]


def dumps(lock: Lock) -> str:
    return b"".join(encode(lock)).decode()


def encode(lock: Lock, texts: Mapping[Section, str] = {}) -> Iterator[bytes]:
    """Yield the file's bytes one section at a time. `texts` spares the work for sections that are already dumped."""
    is_new = any(section.group == "plugins" or section.exclude for section in lock.sections) or any(
        resource.whole for section in lock.sections for resource in section.resources
    )
    yield _PREAMBLES[VERSION if is_new else 1].encode()
    yield from ((texts.get(section) or dump_section(section)).encode() for section in lock.sections)


def dump_section(section: Section) -> str:
    name = f"{section.group}.{_toml({section.name: 0}).rpartition(' = ')[0]}"
    scope = {key: value for key, value in section.scope._asdict().items() if value != _DEFAULT_SCOPE[key]}
    exclude = {"exclude": section.exclude} if section.exclude else {}
    parts = [f"\n[{name}]\n", _toml({"source": section.source} | scope | exclude)]
    parts += [f"\n[{name}.needs]\n", *map(_dump_edge, section.needs)]
    for resource in section.resources:
        facts, needs = _dump_resource(resource)
        parts += [f"\n[[{name}.resources]]\n", facts, f"\n[{name}.resources.needs]\n{needs}" if needs else ""]
    return "".join(parts)


@lru_cache(maxsize=1 << 14)
def _dump_edge(edge: Edge) -> str:
    return _toml({edge.field: edge.url})


@lru_cache(maxsize=1 << 14)
def _dump_resource(resource: Resource) -> tuple[str, str]:
    facts = {key: value for key, value in resource._asdict().items() if value and key != "needs"}
    if resource.skills:
        facts["skills"] = [f"{skill.folder or '.'}:{skill.sha256}" for skill in resource.skills]
    root = _root(resource.url)
    needs = {e.field: e.url if "://" in e.url.removeprefix(root) else e.url[len(root) :] for e in resource.needs}
    return _toml(facts), _toml(needs)


def _toml(table: Table) -> str:
    import tomli_w

    return tomli_w.dumps(table)


def _root(url: str) -> str:
    """Return the prefix of relative edges: the URL less its last two segments, as for a harness's own paths."""
    return url.rsplit("/", 2)[0] + "/"


def loads(text: str) -> Lock:
    """Parse the text of a `sendlock.lock`. Raises UnreadableLock, or one of its subclasses."""
    return Lock.of(read_sections(text))


def read_sections(text: str) -> dict[Section, str]:
    """Parse as `loads` does, and give each section with its own text. That is empty unless the layout is ours."""
    text = text.replace("\r\n", "\n")
    refuse_conflicts(text)
    try:
        document, texts = _parse_own_layout(text) or (_parse(text), {})
    except (ValueError, RecursionError) as error:
        raise UnreadableLock(f"it is not valid TOML: {error}") from None
    version = document.pop("version", None)
    if type(version) is not int or version not in _PREAMBLES:
        raise refuse_version(version, VERSION)
    _only(document, _GROUPS, "the top level")
    known: dict[int, Resource] = {}
    return {
        _section(group, name, table, known): texts.get((group, name), "")
        for group in _GROUPS
        for name, table in _expect(document.get(group, {}), dict, group).items()
    }


def _parse(text: str) -> Table:
    import tomllib

    return tomllib.loads(text)


def _parse_own_layout(text: str) -> tuple[Table, dict[tuple[str, str], str]] | None:
    """Parse as `_parse` does, but each distinct table only once. Return None unless `dumps` laid the text out.

    The document comes with the text of each section, by group and name.
    """
    headers = list(re.finditer(_SECTION_HEADER, text))
    bounds = [0, *(header.start() for header in headers), len(text)]
    preamble, *pieces = (text[start:end] for start, end in pairwise(bounds))
    texts = {(header[1], header[2]): piece for header, piece in zip(headers, pieces, strict=True)}
    version = next((version for version, text in _PREAMBLES.items() if text == preamble), None)
    if not version or len(texts) < len(pieces):
        return None
    document: Table = {"version": version}
    parse_resource = cache(_parse_with_needs)
    try:
        for (group, name), piece in texts.items():
            title = f"{group}.{name}"
            head, *resources = piece.removeprefix(f"\n[{title}]\n").split(f"\n[[{title}.resources]]\n")
            table = _parse_with_needs(*head.split(f"\n[{title}.needs]\n"))
            if "resources" in table:
                return None
            if resources:
                needs_header = f"\n[{title}.resources.needs]\n"
                table["resources"] = [parse_resource(*resource.split(needs_header)) for resource in resources]
            document.setdefault(group, {})[name] = table
    except ValueError:
        return None
    return document, texts


def _parse_with_needs(body: str, *needs: str) -> Table:
    """Parse a table, and its `needs` if a header opened that. Raises ValueError if it is defined twice."""
    table = _parse_body(body)
    for each in needs:
        if "needs" in table:
            raise ValueError("needs is defined twice")
        table["needs"] = _parse_body(each)
    return table


def _parse_body(body: str) -> Table:
    """Parse the lines between two headers. Raises ValueError if they hold a further one."""
    if re.search(r"\n[ \t]*\[", f"\n{body}"):
        raise ValueError("a header is out of place")
    if "\\" in body or "'" in body or '"""' in body:
        return _parse(body)
    # Here both kinds of quote mean the same, and tomllib reads the single ones faster.
    return _parse(body.replace('"', "'"))


def _section(group: Group, name: str, table: object, known: dict[int, Resource]) -> Section:
    """Read one section. `known` holds the resources read so far by their table's identity, since tables are shared."""
    where = f"{group}.{name}"
    fields = _only(table, ("source", "exclude", "needs", "resources", *Scope._fields), where)
    scope = {
        key: _expect(fields.get(key, value), type(value), f"{where}.{key}") for key, value in _DEFAULT_SCOPE.items()
    }
    if not Scope(**scope).is_valid:
        raise UnreadableLock(f"{where} has an unknown forge, or a limit that is out of range")
    resources = _expect(fields.get("resources", None if scope["forge"] == "all" else []), list, f"{where}.resources")
    for index, item in enumerate(resources):
        if id(item) not in known:
            known[id(item)] = _resource(item, f"{where}.resources[{index}]")
    exclude = _expect(fields.get("exclude", []), list, f"{where}.exclude")
    section = Section(
        group,
        name,
        source=_expect(fields.get("source"), str, f"{where}.source"),
        needs=_edges(fields.get("needs", {}), "", where),
        resources=tuple(known[id(item)] for item in resources),
        scope=Scope(**scope),
        exclude=tuple(_expect(each, str, f"{where}.exclude") for each in exclude),
    )
    if group == "agents" and any(resource.whole for resource in section.resources):
        raise UnreadableLock(f"{where} has a resource that is `whole`, but an agent's digests are fullsend's")
    return section


def _resource(table: object, where: str) -> Resource:
    fields = _only(table, Resource._fields, where)
    url, kind, sha256, commit = fields.get("url"), fields.get("kind"), fields.get("sha256"), fields.get("commit", "")
    if not isinstance(url, str) or not url.startswith("https://"):
        raise UnreadableLock(f"{where}.url is not an https URL")
    if kind not in _KINDS:
        raise UnreadableLock(f"{where}.kind is not one of {', '.join(_KINDS)}")
    if not is_digest(sha256):
        raise UnreadableLock(f"{where}.sha256 is not 64 hex digits")
    if commit != "" and not is_commit(commit):
        raise UnreadableLock(f"{where}.commit is not 40 hex digits")
    executable = fields.get("executable", [])
    if not isinstance(executable, list) or not all(isinstance(path, str) for path in executable):
        raise UnreadableLock(f"{where}.executable is not a list of paths")
    needs = _edges(fields["needs"], _root(url), where) if "needs" in fields else ()
    whole = _expect(fields.get("whole", False), bool, f"{where}.whole")
    submodules = _expect(fields.get("submodules", []), list, f"{where}.submodules")
    if not all(whole and isinstance(each, str) and re.fullmatch(_SUBMODULE, each) for each in submodules):
        raise UnreadableLock(f"{where}.submodules is not a list of URLs at commits, in a resource that is `whole`")
    resource = Resource(
        url, fields["kind"], fields["sha256"], commit, tuple(executable), needs, whole, tuple(submodules)
    )
    return _with_plugin_parts(resource, fields, where) if fields.keys() & {"name", "skills", "installed"} else resource


def _with_plugin_parts(resource: Resource, fields: Table, where: str) -> Resource:
    name, skills = fields.get("name"), []
    if resource.kind != "plugin" or not isinstance(name, str) or not re.fullmatch(_PLUGIN_NAME, name):
        raise UnreadableLock(f"{where}.name is not a plugin's name")
    for line in _expect(fields.get("skills", []), list, f"{where}.skills"):
        folder, _, digest = _expect(line, str, f"{where}.skills").rpartition(":")
        if not (folder and is_digest(digest)):
            raise UnreadableLock(f"{where}.skills is not a list of FOLDER:DIGEST")
        skills.append(PluginSkill("" if folder == "." else folder, digest))
    if (installed := fields.get("installed", "")) != "" and not is_digest(installed):
        raise UnreadableLock(f"{where}.installed is not 64 hex digits")
    return resource._replace(name=name, skills=tuple(skills), installed=installed)


def _edges(table: object, root: str, where: str) -> tuple[Edge, ...]:
    if not isinstance(table, dict) or not all(isinstance(url, str) for url in table.values()):
        raise UnreadableLock(f"{where}.needs is not a table of URLs")
    return tuple(Edge(field, url if "://" in url else root + url) for field, url in table.items())


def _only(table: object, keys: tuple[str, ...], where: str) -> Table:
    fields: Table = _expect(table, dict, where)
    if unknown := fields.keys() - keys:
        raise UnreadableLock(f"{where} has the unknown key {min(unknown)!r}")
    return fields


def _expect(value: object, expected: type, where: str) -> Any:
    # An exact comparison, because a bool would pass for an int.
    if type(value) is not expected:
        names = {dict: "a table", list: "a list", str: "a string", int: "an integer", bool: "true or false"}
        raise UnreadableLock(f"{where} is missing or is not {names[expected]}")
    return value
