"""Which files of a folder are scripts, which are tests, and which others a script uses."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from resolver.access.facts import Effect, Fact, Topic, text_digest
from resolver.access.variables import secrets_read
from resolver.outputs.file_trees import File

_SHELL_ENDINGS = (".sh", ".bash", ".zsh", ".ps1", ".bat", ".cmd")
_MODULE_ENDINGS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_WRITING_VERBS = (
    "add|approve|archive|cancel|close|comment|create|delete|disable|edit|enable|fork|item-add|item-delete|item-edit|"
    "lock|merge|note|ready|rename|reopen|rerun|review|run|set|sync|transfer|update|upload"
)
_TEST = r"(^|/)(tests?|__tests__|testdata|(test-)?fixtures)/|(^|/)test[-_][^/]*$|[-_.](test|spec)\.\w+$"


def is_script(path: str, file: File) -> bool:
    return path.endswith(_SHELL_ENDINGS + _MODULE_ENDINGS) or file.executable or file.data[:2] == b"#!"


def is_test(path: str) -> bool:
    return re.search(_TEST, path) is not None


def script_fact(topic: Topic, path: str, file: File, via: str = "", effect: Effect = "grants") -> Fact:
    return Fact(topic, path, effect=effect, via=via, digest=_digest(file), file=file.label)


@lru_cache(maxsize=1 << 12)
def _digest(file: File) -> str:
    return text_digest(file.data)


@lru_cache(maxsize=256)
def reach_of(path: str, file: File) -> tuple[Fact, ...]:
    """Return the hosts, forge writes and secrets that a script spells out. It may do more, so any edit counts too."""
    text = _code(file)
    hosts = set(re.findall(r"https?://(?:[^\s/@]+@)?([\w-]+(?:\.[\w-]+)+)", text))
    return (
        *(Fact(Topic.SCRIPT_HOST, host, via=path, file=file.label) for host in hosts),
        *(Fact(Topic.SCRIPT_WRITE, command, via=path, file=file.label) for command in _forge_writes(text)),
        *(Fact(Topic.SECRET, name, via=path, file=file.label) for name in secrets_read(text)),
    )


def _forge_writes(text: str) -> set[str]:
    """Return the commands that change something on a forge, whether a shell line or a list of arguments has them."""
    words = re.sub(r"""(?:[ \t"',]|\\\r?\n)+""", " ", text)
    named = re.findall(rf"\b(?:(?:gh|glab) [a-z-]+ (?:{_WRITING_VERBS})|git push|fullsend post-[a-z]+)\b", words)
    methods = re.findall(r"\b(gh|glab) api\b[^\n]{0,500}? (?:-X|--method)[ =]?(POST|PUT|PATCH|DELETE)\b", words)
    return {*named, *(f"{program} api {method}" for program, method in methods)}


def outside_scripts(path: str, file: File, beside: Collection[str]) -> Iterator[Fact]:
    """Yield the scripts that a script names under a variable's folder and that its own folder lacks."""
    own = set(map(posixpath.basename, beside))
    for written in _paths_under_variables(file):
        if written.endswith(_SHELL_ENDINGS + _MODULE_ENDINGS) and posixpath.basename(written) not in own:
            yield Fact(Topic.OUTSIDE_SCRIPT, written, via=path, file=file.label)


@lru_cache(maxsize=256)
def _paths_under_variables(file: File) -> frozenset[str]:
    return frozenset(re.findall(r"\$(?:\w+|\{\w+(?::-)?\})(?:/[\w.-]+)+", _code(file).replace('"', "")))


def _code(file: File) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", file.data.decode(errors="replace"))


def used_by(starts: Iterable[str], files: Mapping[str, File]) -> list[str]:
    """Return `starts` and the files that they name outside comments, directly or through other scripts."""
    reached = dict.fromkeys(starts)
    queue = list(reached)
    for user in queue:
        words, patterns = _names_in(files[user])
        for path in [path for path in files if path not in reached]:
            if _is_named(path, user, words, patterns):
                reached[path] = None
                queue += [path] if is_script(path, files[path]) else []
    return list(reached)


def _is_named(path: str, user: str, words: frozenset[str], patterns: frozenset[str]) -> bool:
    folder, name = posixpath.split(path)
    stem, ending = posixpath.splitext(name)
    if ending in _MODULE_ENDINGS and user.endswith(_MODULE_ENDINGS):
        # An import names a module without its ending, and a package by its folder.
        module = posixpath.basename(folder) if stem in ("__init__", "index") else stem
        if module in words:
            return True
    return name in words or any(fnmatchcase(f"/{path}", pattern) for pattern in patterns)


@lru_cache(maxsize=256)
def _names_in(file: File) -> tuple[frozenset[str], frozenset[str]]:
    """Return the words of a script, and a pattern for each path that has a variable or `*` in its last segment."""
    text = _code(file)
    patterns = set()
    for word in set(re.findall(r"[\w.*/-]+", re.sub(r"\$\{[^{}\n]*\}|\$\w+", "*", text.replace('"', "")))):
        folder, name = posixpath.split(re.sub(r"\*+", "*", word))
        parent = posixpath.basename(folder).strip(".")
        if "*" in name and parent and "*" not in parent:
            patterns.add(f"*/{parent}/{name}")
        elif "*" in name and folder and name.endswith(_SHELL_ENDINGS + _MODULE_ENDINGS):
            patterns.add(f"*/{name}")
    words = {word.rstrip(".") for pattern in (r"[\w.-]+", r"[\w-]+") for word in re.findall(pattern, text)}
    return frozenset(words), frozenset(patterns)
