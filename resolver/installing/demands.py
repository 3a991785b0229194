"""What a tool makes of one SKILL.md."""

import codecs

from resolver.installing.targets import Demand, Target
from resolver.manifest.skill import MAX_DESCRIPTION, Frontmatter, is_plain_name, is_valid_identity

_OBJECTIONS: dict[Demand, str] = {
    "no-byte-order-mark": "its SKILL.md starts with a byte-order mark",
    "frontmatter": "it has no frontmatter",
    "yaml": "its frontmatter is not valid YAML",
    "yaml-but-for-colons": "its frontmatter is not valid YAML",
    "name": "it declares no name",
    "plain-name": "its name is not up to 64 lowercase letters, digits and single hyphens",
    "description": "it has no description",
    "short-description": f"its description has more than {MAX_DESCRIPTION:,} characters",
}


def name_in(target: Target, folder: str, front: Frontmatter) -> str:
    if target.naming == "folder" or (target.naming == "folder-if-odd" and not is_valid_identity(front.name)):
        return folder
    return ("-".join(front.name.split()) if target.naming == "hyphenated" else front.name) or folder


def objection(target: Target, marker: bytes, front: Frontmatter) -> str:
    """Why the tool rejects the skill, if it does."""
    if front.name in target.reserved:
        return "a built-in skill has that name"
    return next((_OBJECTIONS[demand] for demand in target.demands if not _meets(demand, marker, front)), "")


def _meets(demand: Demand, marker: bytes, front: Frontmatter) -> bool:
    match demand:
        case "no-byte-order-mark":
            return not marker.startswith(codecs.BOM_UTF8)
        case "frontmatter":
            return front.body != marker.removeprefix(codecs.BOM_UTF8)
        case "yaml":
            return not front.flaws
        case "yaml-but-for-colons":
            lines = dict(enumerate(marker.split(b"\n"), 1)) if front.flaws else {}
            return all(flaw.at and lines.get(flaw.at.line, b"").count(b":") > 1 for flaw in front.flaws)
        case "name":
            return bool(front.name)
        case "plain-name":
            return is_plain_name(front.name)
        case "description":
            return bool(front.description)
        case "short-description":
            return len(front.description) <= MAX_DESCRIPTION
