"""A skill's marker file and its frontmatter."""

import codecs
import re
from typing import NamedTuple

from resolver.problems import Position, Problem, SendlockError, error
from resolver.yamltext.fields import Field, Fields

MARKERS = ("SKILL.md", "skill.md", "Skill.md")

MAX_NAME, MAX_DESCRIPTION = 64, 1024
PLAIN_NAME_RULE = f"{MAX_NAME} or fewer lower-case letters, digits and single `-`"

_OPENING = rb"[ \t]*---[ \t\r]*\n"
_CLOSING = rb"(?m)^[ \t]*---[ \t\r]*$\n?"
_NAME_FIELD = rb"""(?m)^["']?name["']?[ \t]*:.*\n(?:[ \t]+[^\s#].*\n)*"""
_BLANK_LETTERS = "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
_UNREAD_OPENING = rb"---\r+[^\s]|\xff\xfe-\x00-|\xfe\xff\x00-\x00-"


class Requirement(NamedTuple):
    """A reference in the frontmatter, as written."""

    text: str
    at: Position


class Frontmatter(NamedTuple):
    name: str = ""
    description: str = ""
    dependencies: tuple[Requirement, ...] = ()
    policy: Requirement | None = None
    flaws: tuple[Problem, ...] = ()
    """Faults that a strict reader would refuse. Most agent tools load such a skill anyway, so these are warnings."""
    needs_are_known: bool = True
    """False if a flaw may hide `dependencies` or `policy`."""
    body: bytes = b""
    is_internal: bool = False
    """Whether `metadata.internal` asks installers to offer the skill only by name."""

    def installed_name(self, folder: str) -> str:
        """Return the skill's name in a `sendlock.yaml`: one that fullsend accepts, or else one in any script."""
        if is_valid_identity(self.name):
            return self.name
        return self.name if is_usable_name(self.name) and not is_valid_identity(folder) else folder

    def identity(self, folder: str) -> str:
        """Return fullsend's name for the skill: the declared name if it can read and accept one, else the folder's."""
        return self.name if not self.flaws and is_valid_identity(self.name) else folder


def is_plain_name(name: str) -> bool:
    """Whether the Agent Skills specification accepts the name. It is stricter than `is_valid_identity`."""
    return len(name) <= MAX_NAME and re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name) is not None


def nearest_plain_name(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:MAX_NAME].rstrip("-") or "my-skill"


def is_valid_identity(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9._-]*", name) is not None


def is_usable_name(name: str) -> bool:
    """Whether a folder can have the name. It is `is_valid_identity`, with the letters and digits of every script."""
    if name.isascii():
        return is_valid_identity(name)
    import unicodedata

    latin = "".join("a" if unicodedata.category(char)[0] in "LMN" else char for char in name)
    return is_valid_identity(latin) and not re.search(_BLANK_LETTERS, name)


def name_on_disk(name: str) -> str:
    """Return the same text for any two names that a disk may take for one."""
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFC", name.casefold())


def name_key(name: str) -> str:
    """Return a name in the form in which it is compared with what people type."""
    return re.sub(r"[\s_]+", "-", name_on_disk(name))


def with_name(data: bytes, name: str, file: str) -> bytes:
    """Return a SKILL.md with another `name:`, and every other byte as it was. Raises SendlockError."""
    from resolver.yamltext.spelling import inline

    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    text, before = data.removeprefix(mark), parse_frontmatter(data, file)
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    line, head = f"name: {inline(name)}".encode() + newline, text.removesuffix(before.body)
    head = head or b"---" + newline + b"---" + newline
    renamed, count = re.subn(_NAME_FIELD, lambda _: line, head, count=1)
    renamed = mark + (renamed if count else head.replace(b"\n", b"\n" + line, 1)) + before.body
    after = parse_frontmatter(renamed, file)
    if (after.name, after.description) != (name, before.description) or (after.flaws and not before.flaws):
        hint = "drop `as:`, and override SKILL.md with a copy that has the new name"
        raise error("cannot-edit", "the name in this frontmatter cannot be changed", Position(file, 1), hint=hint)
    return renamed


def parse_frontmatter(data: bytes, file: str) -> Frontmatter:
    """Parse the frontmatter of a SKILL.md. Nothing is raised: faults are returned in `flaws`."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if re.match(_UNREAD_OPENING, data):
        message = "the frontmatter is not read, because the file is in UTF-16 or its lines end in CR alone"
        flaw = Problem(
            "invalid-frontmatter", message, Position(file, 1), "save it as UTF-8, with LF or CRLF", "warning"
        )
        return Frontmatter(flaws=(flaw,), body=data)
    opening = re.match(_OPENING, data)
    closing = re.compile(_CLOSING).search(data, opening.end()) if opening else None
    if not opening or not closing:
        return Frontmatter(body=data)
    block, body = data[opening.end() : closing.start()], data[closing.end() :]
    try:
        return _read(Field.parse(block, file, first_line=2).mapping())._replace(body=body)
    except SendlockError as failure:
        return _salvage(block, file, failure.problems[0])._replace(body=body)


def _read(fields: Fields) -> Frontmatter:
    policy = fields["policy"]
    return Frontmatter(
        name=fields["name"].text().strip(),
        description=fields["description"].text().strip(),
        dependencies=tuple(Requirement(item.text(), item.at) for item in fields["dependencies"].items()),
        policy=Requirement(policy.text(), policy.at) if policy.text() else None,
        is_internal=_is_internal(fields["metadata"]),
    )


def _is_internal(metadata: Field) -> bool:
    try:
        return metadata.mapping(repeats=True)["internal"].text().lower() in ("true", "1")
    except SendlockError:
        return False  # `metadata` may hold anything.


def _salvage(block: bytes, file: str, cause: Problem) -> Frontmatter:
    """Read invalid frontmatter key by key, taking a broken value as plain text, which is what its author meant."""
    import json

    fields, flaws, line, needs_are_known = Field(None, Position(file), []).mapping(), [], 2, True
    for chunk in re.split(rb"(?m)^(?=[\w-]+[ \t]*:)", block, maxsplit=200):
        try:
            members = Field.parse(chunk, file, first_line=line).mapping()
            _read(members)
            needs_are_known &= not (members.keys() & fields.keys() & {"dependencies", "policy"})
            fields.update(members)
        except SendlockError as failure:
            key, _, value = (part.strip() for part in chunk.decode(errors="replace").partition(":"))
            quoted = f"{json.dumps(key)[1:-1]}: {json.dumps(' '.join(value.split()), ensure_ascii=False)}"
            flaw = failure.problems[0]._replace(at=Position(file, line, key))
            if re.search(rb"(?m)^[^\w\n]*+(dependencies|policy)[^\w\n]*:", chunk):
                needs_are_known = False
            elif flaw.code != "limit-exceeded":
                flaw = flaw._replace(hint=f"quote the value: {quoted}")
                if key in ("name", "description") and value.replace("\n", "").replace("\r", "").isprintable():
                    fields.update(Field.parse(quoted.encode(), file, first_line=line).mapping())
            flaws.append(flaw)
        line += chunk.count(b"\n")
    warnings = tuple(flaw._replace(code="invalid-frontmatter", severity="warning") for flaw in flaws or [cause])
    return _read(fields)._replace(flaws=warnings, needs_are_known=needs_are_known)
