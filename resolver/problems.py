"""What goes wrong, as data. The command line is the only place that turns it into text."""

from collections.abc import Iterable, Sequence
from types import TracebackType
from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning", "note"]


class Position(NamedTuple):
    """A place in a local file or, if `file` is a URL, in an upstream one."""

    file: str
    line: int = 0
    field: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.field}" if self.field else place


class Problem(NamedTuple):
    code: str
    """The kind of problem, as a stable name that programs can match on."""
    message: str
    at: Position | None = None
    hint: str = ""
    severity: Severity = "error"
    chain: tuple[str, ...] = ()
    """The agent or skill, then each file that led from it to the problem."""
    details: tuple[str, ...] = ()
    url: str = ""
    """The resource that is out of reach, if the problem comes of being offline."""

    def __str__(self) -> str:
        return f"{self.at}: {self.message}" if self.at else self.message

    @property
    def fault(self) -> tuple[str, str]:
        """What is wrong, wherever it stands. It stays equal when an edit shifts the file's lines."""
        return self.code, self.message

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        return {key: fields[key] for key in fields if key not in ("at", "url")} | (self.at or Position(""))._asdict()

    @classmethod
    def from_row(cls, row: Any) -> Problem:
        """Rebuild a problem that went through `json.dumps`."""
        code, message, at, hint, severity, chain, details, *url = row
        return cls(code, message, at and Position(*at), hint, severity, tuple(chain), tuple(details), *url)


class SendlockError(Exception):
    """Every failure that sendlock expects. `problems` holds all that one run found."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = distinct(problems)
        super().__init__(*self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def error(code: str, message: str, at: Position | None = None, *, hint: str) -> SendlockError:
    return SendlockError(Problem(code, message, at, hint))


def likeliest(misspelt: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in sorted(known)}
    return next((spellings[name] for name in get_close_matches(misspelt.lower(), spellings, 1, likeness)), None)


def did_you_mean(misspelt: str, known: Iterable[str], otherwise: str) -> str:
    """Return the hint for an unknown name: the likeliest known name, or else `otherwise`."""
    return f'did you mean "{name}"?' if (name := likeliest(misspelt, known)) else otherwise


def first_few(items: Sequence[str], most: int) -> tuple[str, ...]:
    """Return the first `most` items, and then a line that counts any others."""
    return (*items[:most], f"and {len(items) - most:,} more") if len(items) > most else tuple(items)


def some_of(names: Sequence[str], most: int) -> str:
    """Return `first_few` as one phrase, such as "a, b and 3 more"."""
    return " ".join([", ".join(names[:most]), *first_few(names, most)[most:]])


def distinct(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    """Drop repeated problems, so that a fault in a file shared by many agents is reported once."""
    first: dict[object, Problem] = {}
    for problem in problems:
        first.setdefault((problem.code, problem.message, problem.at, problem.details), problem)
    return tuple(first.values())


class Problems(list[Problem]):
    """A list that, as a context manager, collects a SendlockError, so that independent steps can all run."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, raised: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(raised, SendlockError):
            self.extend(raised.problems)
        return isinstance(raised, SendlockError)

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self)

    def raise_errors(self) -> None:
        if self.failed:
            raise SendlockError(*self)
