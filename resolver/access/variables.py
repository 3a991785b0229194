"""Environment variables and secrets, from a mapping or from a file that a shell reads."""

import re
from collections.abc import Iterator
from dataclasses import replace

from resolver.access.facts import Fact, Topic, text_digest

HOST, SANDBOX = "host", "sandbox"

_SECRET_NAME = r"(?i)(token|secret|passw(or)?d|credentials?|authorization|key|webhook_url|(?<![a-z])pat)\b"
# Only the characters of a token are hidden, so no command can hide from a reviewer behind such a name.
_TOKEN = r"(?:Bearer |Basic )?[\w.~%+/=:@-]{8,}"
_PATH = r"[.~]?/.*\..*"
_ASSIGNMENT = r"""(?:export\s+)?(\w+)=(?:"([^"]*)"|'([^'$`]*)'|([^\s"';&|]*))(?:\s+#.*)?"""


def variable(name: str, value: str, side: str) -> Fact:
    """Return the fact of a variable. Any but a secret may configure a limit, so its removal need not narrow."""
    if re.search(_SECRET_NAME, name) or secrets_read(value):
        return without_secret(Fact(Topic.SECRET, name, value, via=side))
    return Fact(Topic.VARIABLE, name, value, "either", via=side)


def secrets_read(text: str) -> set[str]:
    """Return the variables that the text expands and whose names are those of secrets."""
    return {name for name in re.findall(r"\$\{?([A-Z_][A-Z0-9_]*)\b", text) if re.search(_SECRET_NAME, name)}


def without_secret(fact: Fact) -> Fact:
    """Replace a secret that is written out by its digest, since reports are posted in public."""
    if (
        re.search(_SECRET_NAME, fact.subject)
        and re.fullmatch(_TOKEN, fact.value)
        and not re.fullmatch(_PATH, fact.value)
    ):
        return replace(fact, value="***", digest=text_digest(fact.value.encode()))
    return fact


def env_file_facts(name: str, data: bytes) -> Iterator[Fact]:
    """Yield the variables that the file sets in the sandbox, and a fact for any other shell code in it."""
    lines = (line.strip() for line in data.decode("utf-8-sig", "backslashreplace").split("\n"))
    assigned: dict[str, list[Fact]] = {}
    logic: list[str] = []
    for line in (line for line in lines if line and not line.startswith("#")):
        if found := re.fullmatch(_ASSIGNMENT, line):
            assigned.setdefault(found[1], []).append(variable(found[1], "".join(found.groups("")[1:]), SANDBOX))
        # Code such as an `if` decides whether the assignments after it are made.
        if logic or not found:
            logic.append(line)
    for facts in assigned.values():
        yield from facts if logic else facts[-1:]
    if logic:
        yield Fact(Topic.SANDBOX_SCRIPT, name, effect="either", digest=text_digest("\n".join(logic).encode()))
