"""All output: results to stdout, and progress and diagnostics to stderr. Remote text stays text."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from resolver.cli.redaction import redacted_json, without_credentials, without_workflow_commands
from resolver.problems import Problem

if TYPE_CHECKING:
    from resolver.cli.views.sarif import SarifLog

_SUGGESTED_COMMAND = r"(`sendlock (?![^`]*--(?:user|personal|help))(?!cache|completion)[a-z][^`]*)`"
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;34", "hint": "36"}


def printable(text: str) -> str:
    """Spell out control characters, line breaks and invisible marks, so that none can act on a terminal or a log."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def _as_output(lines: Iterable[str]) -> str:
    return without_workflow_commands("".join(f"{printable(line)}\n" for line in lines))


def count(number: int, noun: str) -> str:
    return (
        f"{number:,} {noun}" if number == 1 else f"{number:,} {noun[:-1] + 'ies' if noun.endswith('y') else noun + 's'}"
    )


def fields_of(record: NamedTuple, *, without: str) -> dict[str, Any]:
    """Return a record as members of a JSON object, less one field."""
    return {key: value for key, value in record._asdict().items() if key != without}


class Console:
    """The output of one command. With `as_json`, text is dropped and `finish` prints one document."""

    def __init__(self, *, as_json: bool = False, quiet: bool = False, verbose: bool = False) -> None:
        self.as_json = as_json
        self.verbose = verbose
        self.results: Literal["ours", "quoted", "verbatim"] = "ours"
        """Whether the results are our own words, quote from files, or are a file's text and keep all of its URLs."""
        self.is_personal = False
        """Whether the command concerns the user's own manifest, as the commands that it suggests then must too."""
        self._quiet = quiet
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._document: dict[str, Any] = {}
        self._problems: list[Problem] = []
        self._bar: Any = None
        self.progress: Callable[[int, int], None] | None = None
        if self._on_terminal and not quiet and not as_json:
            self.progress = self._show_progress

    def show(self, *lines: str) -> None:
        """Print the result that the command was run for."""
        if not self.as_json:
            self._clear_progress()
            sys.stdout.write(_as_output(map(self._redacted, lines)))

    def show_json(self, document: Any) -> None:
        """Print a result that is JSON. Credentials are hidden in its values, since the finished text has escapes."""
        if not self.as_json:
            import json

            self.results = "verbatim"
            self.show(*json.dumps(redacted_json(document), indent=2).split("\n"))

    def annotate(self, *commands: str) -> None:
        """Print our own workflow commands, whose text is already escaped and redacted."""
        self._clear_progress()
        sys.stdout.write("".join(f"{command}\n" for command in commands))

    def show_sarif(self, log: SarifLog) -> None:
        self.annotate(log.text())

    def say(self, *lines: str) -> None:
        """Print a summary, which `-q` silences."""
        if not self._quiet:
            self.show(*map(self._in_scope, lines))

    def explain(self, *lines: str) -> None:
        """Print detail, which `-v` asks for."""
        if self.verbose:
            self._clear_progress()
            sys.stderr.write(_as_output(map(without_credentials, lines)))

    def data(self, fields: Mapping[str, Any]) -> None:
        """Add members to the `--json` document."""
        self._document.update(fields)

    def report(self, problems: Iterable[Problem]) -> None:
        if self.is_personal:
            problems = (problem._replace(hint=self._in_scope(problem.hint)) for problem in problems)
        problems = sorted(problems, key=lambda problem: problem.severity == "error")
        self._problems += problems
        if not self.as_json:
            self._clear_progress()
            text = "".join(self._describe(p) for p in problems if p.severity == "error" or not self._quiet)
            # A log that takes both streams keeps their order. A failure to write recurs at the last flush.
            with suppress(OSError):
                sys.stdout.flush()
            sys.stderr.write(without_workflow_commands(without_credentials(text)))

    def finish(self, status: int) -> None:
        self._clear_progress()
        if self.as_json:
            import json

            results = redacted_json(self._document, self._redacted)
            problems = redacted_json([problem.to_json() for problem in self._problems])
            print(without_workflow_commands(json.dumps({"ok": status == 0, **results, "problems": problems}, indent=2)))

    def _in_scope(self, text: str) -> str:
        return re.sub(_SUGGESTED_COMMAND, r"\1 --personal`", text) if self.is_personal else text

    def _redacted(self, text: str) -> str:
        return text if self.results == "verbatim" else without_credentials(text, is_quoted=self.results == "quoted")

    def _describe(self, problem: Problem) -> str:
        lines = [f"{self._label(problem.severity)} {printable(str(problem))}"]
        lines += [f"  {printable(detail)}" for detail in problem.details]
        lines += [f"  via {printable(' -> '.join(problem.chain))}"] if problem.chain else []
        lines += [f"  {self._label('hint')} {printable(problem.hint)}"] if problem.hint else []
        return "\n".join(lines) + "\n"

    def _label(self, word: str) -> str:
        return (
            f"\x1b[{_COLOURS[word]}m{word}:\x1b[0m"
            if self._on_terminal and not os.environ.get("NO_COLOR")
            else f"{word}:"
        )

    def _show_progress(self, done: int, total: int) -> None:
        if self._bar is None:
            from resolver.cli.progress import ProgressBar

            self._bar = ProgressBar()
        self._bar.update(done, total)

    def _clear_progress(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
