"""Sites: the places in the user's own files that name something remote."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from lockfiles.model import TREE_KINDS, Kind, Lock
from resolver.agents.bases import BaseWalk
from resolver.agents.config import TOP_FILE, Config, Registration
from resolver.agents.harness import Layer
from resolver.agents.pinned import url_fields
from resolver.agents.roster import Roster
from resolver.graph.builder import Trail
from resolver.manifest.allowlist import AllowList
from resolver.manifest.entries import Setting
from resolver.manifest.urls import Location, is_url, locate, split_pin
from resolver.manifest.workspace import Workspace
from resolver.pins.status import NOWHERE, PinStatus, Revision, Status
from resolver.problems import Position, Problems
from resolver.project import SKILLS_MANIFEST
from resolver.reports.addresses import address_of_url
from resolver.skills.manifest import has_named_fields, read_entry
from resolver.skills.sources import GROUPS, parse_publication, parse_source
from resolver.yamltext.fields import Field

REF_COMMENT = r"^(\s*ref: )([^\s,;]+)"

COMMIT_SEGMENT = r"(?i)(?<=/)[0-9a-f]{40}(?=/)"


class Site(NamedTuple):
    """One URL or entry, as the user wrote it."""

    written: str
    kind: Kind
    at: Position
    files: tuple[str, ...]
    """The file that holds it, under each name by which links let it be reached. Empty if it is yet to be written."""
    used_by: tuple[str, ...]
    location: Location | None
    """None for a plain download, and for a local entry of `sendlock.yaml`."""
    ref: str = ""
    """The branch or tag that it is recorded to follow."""
    is_registration: bool = False
    """Whether it is an agent's `source` in the config."""
    ref_line: int = 0
    """Where a registration's `ref` stands in the top config, if it does."""

    @property
    def is_tree(self) -> bool:
        return self.kind in TREE_KINDS

    @property
    def is_whole(self) -> bool:
        """Whether its digest covers what symlinks, Git LFS pointers and submodules stand for."""
        return SKILLS_MANIFEST in self.files

    @property
    def digest(self) -> str:
        """The value of its `#sha256=`, if it has one."""
        return split_pin(self.written)[1]

    @property
    def repository(self) -> str:
        repository, _ = self._address()
        return repository

    def status(
        self, status: Status, current: Revision = NOWHERE, target: Revision = NOWHERE, newest: str = ""
    ) -> PinStatus:
        return PinStatus(self.at, self.used_by, *self._address(), status, current, target, newest)

    def _address(self) -> tuple[str, str]:
        """The repository and the path, as people read them. An invalid URL is not shown: it may hold a token."""
        if self.kind == "skill" and not self.location and (published := parse_publication(self.written)):
            return address_of_url(published.url, "", True).identity
        if not self.location and not is_url(self.written):
            return "", self.at.field
        url = self.location._replace(ref="HEAD").url if self.location else self.written.partition("#")[0]
        return address_of_url(url, "any", self.is_tree).identity


def agent_sites(workspace: Workspace, config: Config, roster: Roster) -> list[Site]:
    """The config's URLs, then those in each agent's local layers. Raises SendlockError."""
    sites = [site for entry in config.agents if (site := registration_site(entry))]
    for entry in config.agents:
        # What the preset's entries name is the preset's to move, like the pins inside a remote harness.
        for layer in (layer for layer in entry.harnesses if layer.origin.name == TOP_FILE):
            sites += _layer_sites(workspace, layer, (TOP_FILE,), (entry.name,))
    return sites + harness_sites(workspace, roster.sources)


def registration_site(entry: Registration) -> Site | None:
    if not entry.source or "://" not in entry.source.value:
        return None
    written, at, origin = entry.source
    ref = entry.fields.get("ref")
    ref_line = ref.at.line if ref and ref.origin.name == TOP_FILE else 0
    return Site(
        written, "harness", at, (origin.name,), (entry.name,), _locate(written), entry.get("ref"), True, ref_line
    )


def harness_sites(
    workspace: Workspace, sources: Mapping[str, Setting[str]], *, follow_bases: bool = True
) -> list[Site]:
    layers: dict[str, Layer] = {}
    reached: dict[str, list[tuple[str, str]]] = {}
    problems = Problems()
    for agent, source in sources.items():
        with problems:
            walk = BaseWalk(source, workspace, Trail(f"agent {agent}", AllowList(())))
            for link in walk.follow_local(None if follow_bases else 1):
                layers.setdefault(link.identity, link.layer)
                reached.setdefault(link.identity, []).append((agent, link.layer.origin.name))
    problems.raise_errors()
    sites = []
    for real, layer in layers.items():
        agents, names = (tuple(dict.fromkeys(column)) for column in zip(*reached[real], strict=True))
        sites += _layer_sites(workspace, layer, names, agents)
    return sites


def _layer_sites(workspace: Workspace, layer: Layer, files: tuple[str, ...], agents: tuple[str, ...]) -> list[Site]:
    found: list[tuple[Setting[str], Kind]] = [(layer.base, "harness")] if layer.base else []
    found += [(field.setting, field.kind) for block in layer.blocks() for field in url_fields(block)]
    return [_site(workspace, setting, kind, files, agents) for setting, kind in found if "://" in setting.value]


def skill_sites(workspace: Workspace, lock: Lock) -> tuple[list[Site], list[Site]]:
    """The entries of a `sendlock.yaml`, and the URLs among their overrides, whether or not those are pinned yet."""
    names: dict[str, list[str]] = {}
    for section in lock.sections:
        names.setdefault(section.source, []).append(section.name)
    fields = Field.parse(workspace.read(SKILLS_MANIFEST) or b"", workspace.label(SKILLS_MANIFEST)).mapping()
    entries, overrides, files = [], [], (SKILLS_MANIFEST,)
    for kind, key in GROUPS.items():
        for item in fields[key].items():
            (written, at, _), replaced = read_entry(item)
            source = parse_source(written, at, kind)
            used_by = tuple(names.get(written, [source.item.folder_name]))
            entries.append(Site(written, kind, at, files, used_by, source.location))
            urls = (value for value in (replaced or {}).values() if "://" in value.value)
            overrides += [_site(workspace, url, "file", files, used_by) for url in urls]
    return entries, overrides


def marketplace_sites(workspace: Workspace) -> dict[Position, Site]:
    """Return each plugin's `marketplace:` in a `sendlock.yaml`, by the position of the plugin's entry."""
    fields = Field.parse(workspace.read(SKILLS_MANIFEST) or b"", workspace.label(SKILLS_MANIFEST)).mapping()
    sites = {}
    for item in filter(has_named_fields, fields[GROUPS["plugin"]].items()):
        if field := item.mapping()["marketplace"]:
            location = parse_source(field.text(), field.at, "plugin").location
            sites[read_entry(item).source.at] = Site(field.text(), "plugin", field.at, (SKILLS_MANIFEST,), (), location)
    return sites


def _site(
    workspace: Workspace, setting: Setting[str], kind: Kind, files: tuple[str, ...], used_by: tuple[str, ...]
) -> Site:
    ref = _recorded_ref(workspace.read(files[0]) or b"", setting.at.line, setting.value)
    return Site(setting.value, kind, setting.at, files, used_by, _locate(setting.value), ref)


def _recorded_ref(data: bytes, line: int, written: str) -> str:
    """The branch or tag named after `written`, which stands on that line or, below its key, on the next."""
    if b"ref: " not in data:
        return ""
    lines = (text.decode(errors="replace") for text in data.splitlines()[line - 1 : line + 1])
    rest = next((text.partition(written)[2] for text in lines if written in text), "")
    found = re.match(REF_COMMENT, "".join(re.split(r"\s#", rest, maxsplit=1)[1:]))
    return found[2] if found else ""


def _locate(written: str) -> Location | None:
    return locate(written) if is_url(written) else None
