"""Keeping the credentials in URLs out of output, and keeping a CI runner from taking output for its own commands."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

_HIDDEN = "***"
_WORD = r'[^\s"<>`]+'
_USER_PART = r"(?i)(://|https?:/)(?!git@)[^/?#]+@"
_HOST_AND_PATH = r"://|\w\.\w+(:\d+)?/"
_LIKE_A_QUERY = r"[\w.%-]+=|[\w.%-]{16}"
_HARMLESS = ("at", "format", "inline", "path", "raw", "ref", "ref_type")
_PARAMETER = r"(?<=[?&])(?:([^=&#]*)=)?([^&#]*[^&#:,.;')\]])"
# Only the characters of a token are hidden, so no command can hide from a reviewer behind such a name.
_CREDENTIAL = r"(?i)([?&][\w.-]{0,40}(?:token|key|secret|passw(?:or)?d|sig|signature|credential|auth|jwt)=)[\w.~%+/=-]+"
_ENCODED_QUERY = r"(%3F)[^&#]+"


def without_credentials(text: str, *, is_quoted: bool = False) -> str:
    """Hide each URL's user part, and every value in its query that is not known to be harmless.

    Text that `is_quoted` from a file is there to be reviewed, so it loses only the values that are named as secrets.
    """
    if "?" not in text and "@" not in text:
        return text

    def hide(found: re.Match[str]) -> str:
        word = re.sub(_CREDENTIAL, rf"\1{_HIDDEN}", found[0])
        if is_quoted:
            return re.sub(r"(?i)(https?://)[\w.~%+=:-]+@", rf"\1{_HIDDEN}@", word)
        if word.startswith("pkg:"):
            return re.sub(_ENCODED_QUERY, r"\1%2A%2A%2A", word)
        address, mark, query = re.sub(_USER_PART, rf"\1{_HIDDEN}@", word).partition("?")
        # Reports shorten a URL to its path, so a query is also known by its form or its length.
        if mark and (re.search(_HOST_AND_PATH, address) or (address and re.match(_LIKE_A_QUERY, query))):
            return address + re.sub(_PARAMETER, _hide_value, mark + query)
        return address + mark + query

    return re.sub(_WORD, hide, text)


def _hide_value(parameter: re.Match[str]) -> str:
    name = parameter[1]
    return parameter[0] if name in _HARMLESS else f"{name}={_HIDDEN}" if name else _HIDDEN


def redacted_json(document: Any, hide: Callable[[str], str] = without_credentials) -> Any:
    """Return a copy of a JSON value with `hide` applied to every string in it, keys included.

    URLs serve as ids, so those that differ only in what is hidden are told apart by a number, as in `***2`.
    """
    namesakes: Counter[str] = Counter()

    @cache
    def shown(text: str) -> str:
        if (hidden := hide(text)) == text:
            return text
        namesakes[hidden] += 1
        return hidden if namesakes[hidden] == 1 else hidden.replace(_HIDDEN, f"{_HIDDEN}{namesakes[hidden]}", 1)

    def copy(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {copy(key): copy(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(copy, value))
        return shown(value) if isinstance(value, str) else value

    return copy(document)


def without_workflow_commands(text: str) -> str:
    """Escape `::NAME` at the start of a line and `##[NAME]`, which a CI runner obeys. JSON reads the escapes back."""
    if "::" in text:
        text = re.sub(r"(?m)^([ \t]*):(?=:[\w-]+(?: |::))", r"\1\\u003a", text)
    return text.replace("##[", r"#\u0023[")
