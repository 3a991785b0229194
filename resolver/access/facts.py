"""A fact: one thing that an agent, skill, subagent or plugin may or may not do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal

from lockfiles.digests import file_digest


class Topic(StrEnum):
    """What a fact is about, in the order in which reports list them."""

    UNREAD = "could not be read"
    IMAGE = "image"
    ALLOW_LIST = "allow-list"
    NETWORK = "network"
    SCRIPT_HOST = "hosts named"
    SCRIPT_WRITE = "forge writes named"
    OUTSIDE_SCRIPT = "outside scripts named"
    RESULT = "result fields"
    ALLOWED_TOOL = "allowed tools"
    APPROVED_TOOL = "pre-approved tools"
    DENIED_TOOL = "denied tools"
    SECRET = "secrets"
    VARIABLE = "variables"
    HOST_FILE = "host files"
    SANDBOX_PATH = "sandbox paths"
    PROVIDER = "providers"
    TRIGGER = "trigger"
    HOOK = "hooks"
    MCP_SERVER = "MCP servers"
    LSP_SERVER = "language servers"
    COMMAND = "commands"
    HOST_SCRIPT = "host scripts"
    SANDBOX_SCRIPT = "sandbox scripts"
    BUILT_IN = "built-in agents"
    LIMIT = "limits"
    SETTING = "settings"
    PRESENCE = "entry"
    """Says only that its holder exists, which tells a dropped restriction from a dropped holder."""


Effect = Literal["grants", "restricts", "either"]


@dataclass(frozen=True, slots=True, order=True)
class Fact:
    topic: Topic
    subject: str = ""
    """The host, tool, variable, path or field. Empty for a topic that has one value, such as the image."""
    value: str = ""
    effect: Effect = "grants"
    """`either` means that removing the fact may lift a restriction, as with a hook that guards a tool."""
    via: str = ""
    """The program that reaches a host, the side that gets a variable, or the event that starts a hook."""
    holder: tuple[str, ...] = ()
    """The skill, subagent or plugin that has the fact, outermost first. Empty for the entry itself."""
    rank: int = 0
    """Orders the values that differ only in degree, such as `read-only` and `read-write`. 0 if they have no order."""
    options: str = ""
    """Whatever else is set beside the value."""
    digest: str = ""
    """Stands for content that is compared but not shown, such as a script's text or a secret."""
    file: str = field(default="", compare=False)
    """The path or URL of the file that states the fact."""

    @property
    def is_comparable(self) -> bool:
        """Whether an equal fact means that nothing has changed. It does not for a file whose content is unknown."""
        return self.topic != Topic.UNREAD or bool(self.digest)

    def covers(self, other: Fact) -> bool:
        """Whether this fact already grants, or restricts, all that `other` does."""
        if replace(self, subject=other.subject, value=other.value, rank=other.rank) != other:
            return False
        return (self.value == other.value or self.rank > other.rank > 0) and self._includes(other.subject)

    def _includes(self, subject: str) -> bool:
        if self.topic == Topic.ALLOW_LIST:
            return subject.startswith(self.subject)
        if self.topic in (Topic.ALLOWED_TOOL, Topic.APPROVED_TOOL, Topic.DENIED_TOOL):
            return self.subject in ("*", subject, subject.partition("(")[0])
        return self.subject == subject


def held_by(holder: str, facts: Iterable[Fact]) -> Iterator[Fact]:
    """Yield the facts as those of a part of the entry, such as one of an agent's skills."""
    yield Fact(Topic.PRESENCE, holder=(holder,))
    yield from (replace(fact, holder=(holder, *fact.holder)) for fact in facts)


def stated_in(file: str, facts: Iterable[Fact]) -> tuple[Fact, ...]:
    return tuple(replace(fact, file=file) for fact in facts)


def text_digest(data: bytes) -> str:
    """Return a digest that is the same for a file that git checked out with CRLF."""
    return file_digest(data.replace(b"\r\n", b"\n"))
