"""The frontmatter that `gh skill` writes into each installed SKILL.md, in place of a lock."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from resolver.authoring.importing.records import ForeignProject, ForeignSkill, hex_digits
from resolver.content import MAX_FILE_BYTES
from resolver.files import read_bytes
from resolver.installer.places import InstallPlace
from resolver.manifest.frontmatter import parse_frontmatter
from resolver.manifest.urls import short_ref
from resolver.problems import SendlockError
from resolver.store.receipts import installed_in
from resolver.yamltext.fields import Field

_OWN_KEYS = ("github-", "local-path")


def read_gh_skills(places: Iterable[InstallPlace], found: ForeignProject) -> None:
    for place in places:
        for name in sorted(set(os.listdir(place.real)) - installed_in(place.real)):
            metadata = None
            # A skill that cannot be read was not written by `gh skill`.
            with suppress(OSError, SendlockError):
                data = read_bytes(os.path.join(place.real, name, "SKILL.md"), MAX_FILE_BYTES)
                if any(key.encode() in data for key in _OWN_KEYS):
                    metadata = split_frontmatter(data, place.label(f"{name}/SKILL.md"))[0].mapping()["metadata"]
            if metadata and metadata.is_mapping and (skill := _skill(name, metadata)):
                found.skills.append(skill)


def _skill(name: str, metadata: Field) -> ForeignSkill | None:
    fields = metadata.mapping()
    if fields["local-path"]:
        return ForeignSkill(name, metadata.at, "", fields["local-path"].text(), is_sought_by_name=True)
    if not (fields["github-repo"] and fields["github-tree-sha"]):
        return None
    repository, owner = fields["github-repo"].text(), fields["github-owner"].text()
    return ForeignSkill(
        name,
        metadata.at,
        repository if "/" in repository else f"{owner}/{repository}",
        fields["github-path"].text(),
        ref=short_ref(fields["github-ref"].text()),
        digest=hex_digits(fields["github-tree-sha"], 40),
    )


def is_rewritten_by_gh(installed: bytes, original: bytes) -> bool:
    """Whether an installed SKILL.md differs from the original only as `gh skill` leaves it."""
    with suppress(SendlockError):
        return any(key.encode() in installed for key in _OWN_KEYS) and _meaning(installed) == _meaning(original)
    return False


def _meaning(data: bytes) -> tuple[dict[str, Any], bytes]:
    front, body = split_frontmatter(data.replace(b"\r\n", b"\n"), "SKILL.md")
    values = {key: value.plain() for key, value in front.mapping().items()}
    metadata = {key: value.plain() for key, value in front.mapping()["metadata"].mapping().items()}
    values["metadata"] = {key: value for key, value in metadata.items() if not key.startswith(_OWN_KEYS)}
    return values, body.lstrip(b"\n")


def split_frontmatter(data: bytes, file: str) -> tuple[Field, bytes]:
    body = parse_frontmatter(data, file).body
    return Field.parse(data.removesuffix(body).rstrip().removesuffix(b"---"), file), body
