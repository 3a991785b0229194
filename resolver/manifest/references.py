"""The paths that a skill's text refers to."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple
from urllib.parse import unquote

PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"

# Files in these folders are copied elsewhere or describe another project, so their paths are not the skill's.
_SPECIMEN = r"(?i)(^|/)(assets|templates?|examples?|samples?|fixtures?|tests?|evals?)/|template|example"
_FOR_PEOPLE = r"(?i)(readme|changelog|contributing|claude)[\w.-]*\.md"
_FENCE = r"\s*(?:>\s*)*(`{3,}|~{3,})(.*)"
_CODE_SPAN = r"(`+)[^`]*\1"
_LINK = (
    r"(?<![\w\]\\])\[[^\[\]]*\]\(\s*(?:<([^<>]+)>|([^\s()<>]+))(?:\s+[\"'][^()]*)?\)|^ {0,3}\[[^\]^]+\]:\s+(\S+)\s*$"
)
_SEGMENTS = r"[\w@.+-]+(?:/[\w@.+-]+)*"
_MENTION = rf"(?:(?<![\w./}}-])|(?<=SKILL_DIR\}}/)|(?<=SKILL_DIR/))(?:\./)?((?:\.\./)+{_SEGMENTS})"
_IN_PLUGIN = rf"\$\{{?CLAUDE_PLUGIN_ROOT\}}?\"?/({_SEGMENTS})"
_NOT_A_PATH = r"^(?:[a-zA-Z][\w+.-]*:|[/~#?]|www\.)|[{}$*<>|\\…]|\.\.\.|(^|/)path/to/"


class PathReference(NamedTuple):
    written: str
    file: str
    """The file that holds it, by its path in the skill."""
    line: int
    form: Literal["link", "mention", "plugin"]
    """A Markdown link, a path starting with `../` in other text, or a path below `${CLAUDE_PLUGIN_ROOT}`."""

    @property
    def path(self) -> str:
        """Where it leads, from the skill's folder. For the form `plugin`, from the plugin's."""
        start = "" if self.form == "plugin" else posixpath.dirname(self.file)
        return posixpath.normpath(posixpath.join(start, self.written))

    def target(self, skill: str) -> str:
        """Return where it leads if the skill's folder has this path."""
        return posixpath.normpath(posixpath.join(skill, self.path))

    @property
    def leaves_the_skill(self) -> bool:
        return self.form == "plugin" or self.path.partition("/")[0] == ".."

    @property
    def on_shelf(self) -> str:
        """Where it leads from the folder of installed skills, if it stays there. That folder is named `skills`."""
        match = re.fullmatch(r"\.\./(?:\.\./skills/)?(?!\.\.(?:/|$))(.+)", self.path)
        return match[1] if match and self.form != "plugin" else ""

    @property
    def sibling(self) -> str:
        """The folder beside the skill's own that it leads into, if any."""
        return self.on_shelf.partition("/")[0]


def is_instructions(path: str) -> bool:
    """Whether a skill's file is text that the agent follows."""
    return path.lower().endswith(".md") and not (re.search(_SPECIMEN, path) or re.fullmatch(_FOR_PEOPLE, path))


def references_in(file: str, data: bytes) -> Iterator[PathReference]:
    """Yield the references in a Markdown file. A link that is shown as code counts only as a mention."""
    fence = ""
    for number, line in enumerate(data.decode(errors="replace").split("\n"), 1):
        if ("```" in line or "~~~" in line) and (match := re.match(_FENCE, line)):
            if not fence:
                fence = "" if "`" in match[2] else match[1]
            elif match[1].startswith(fence) and not match[2].strip():
                fence = ""
        links = list(_links(line)) if not fence and ("](" in line or "]:" in line) else []
        yield from (PathReference(link, file, number, "link") for link in links)
        if "../" in line:
            mentions = (text.rstrip(".") for text in re.findall(_MENTION, line) if text.strip("./"))
            yield from (PathReference(text, file, number, "mention") for text in mentions if not _is_among(text, links))
        if "CLAUDE_PLUGIN_ROOT" in line:
            yield from (
                PathReference(text.rstrip("."), file, number, "plugin") for text in re.findall(_IN_PLUGIN, line)
            )


def _links(line: str) -> Iterator[str]:
    for spellings in re.findall(_LINK, re.sub(_CODE_SPAN, "code", line[:10_000])):
        path = unquote(re.split("[#?]", "".join(spellings))[0])
        # A bare word, as in `[title](url)`, is a placeholder.
        if re.search(r"/|\.[A-Za-z]\w*$", path) and path.isprintable() and not re.search(_NOT_A_PATH, path):
            yield path


def _is_among(mention: str, links: list[str]) -> bool:
    return any(posixpath.normpath(link).startswith(posixpath.normpath(mention)) for link in links)
