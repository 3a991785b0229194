"""`--recursive` and `--repos`: one command on many projects, shown as one table or one JSON document."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from resolver.cli.console import Console, count
from resolver.cli.options import settings_of
from resolver.cli.views.table import table
from resolver.fleet.projects import Fleet, Outcome
from resolver.problems import Problem, error
from resolver.project import Project

if TYPE_CHECKING:
    from resolver.cli.views.sarif import SarifLog

State = Literal["ok", "failed", "skipped"]

_MOST_PROJECTS_NAMED = 5
_LACKS_THE_SUBJECT = ("unknown-agent", "unknown-skill", "unknown-repository")


class OutputLine(NamedTuple):
    text: str
    is_summary: bool


class Transcript(NamedTuple):
    """What a command would have printed for one project."""

    status: int = 0
    lines: tuple[OutputLine, ...] = ()
    data: Mapping[str, Any] = {}
    problems: tuple[Problem, ...] = ()
    details: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    sarif: SarifLog | None = None


class _Recorder(Console):
    """A console that prints nothing, so that projects can run side by side."""

    def __init__(self, like: Console) -> None:
        super().__init__(as_json=like.as_json, quiet=True, verbose=like.verbose)
        self._lines: list[OutputLine] = []
        self._details: list[str] = []
        self._annotations: list[str] = []
        self._sarif: SarifLog | None = None

    def show(self, *lines: str) -> None:
        self._lines += (OutputLine(self._redacted(line), False) for line in lines)

    def say(self, *lines: str) -> None:
        self._lines += (OutputLine(self._redacted(line), True) for line in lines)

    def explain(self, *lines: str) -> None:
        self._details += lines if self.verbose else ()

    def annotate(self, *commands: str) -> None:
        self._annotations += commands

    def show_sarif(self, log: SarifLog) -> None:
        self._sarif = log

    def report(self, problems: Iterable[Problem]) -> None:
        self._problems += problems

    def transcript(self, status: int) -> Transcript:
        data, lines = (self._document, []) if self.as_json else ({}, self._lines)
        problems, details, annotations = (*self._problems,), (*self._details,), (*self._annotations,)
        return Transcript(status, (*lines,), data, problems, details, annotations, self._sarif)


class _Row(NamedTuple):
    project: str
    state: State
    transcript: Transcript


def run_on_fleet(name: str, run: Callable[[Namespace, Console], int], args: Namespace, console: Console) -> int:
    """Run a command on each project, show the outcomes together, and return 1 if any failed."""
    _check_usage(name, args)
    output_format = getattr(args, "format", "text")
    console.as_json |= output_format == "json"
    settings = settings_of(args, console)
    fleet = Fleet.below(**settings) if args.recursive else Fleet.listed_in(args.repos, **settings)
    if name == "cache":
        return _cache_key(fleet, console)
    if name == "bundle":
        return _bundle(fleet, args.destination, console)
    # Not every project uses what is asked about. That is an error only if none does.
    asks_by_name = any(getattr(args, option, None) for option in ("name", "names", "repo", "agent"))
    absent = ("not-locked",) if name == "why" else _LACKS_THE_SUBJECT if asks_by_name else ()
    rows = [_row(outcome, absent) for outcome in fleet.run(partial(_record, run, args, console))]
    if output_format == "sarif" and not console.as_json:
        _show_sarif(rows, console)
        return _report(rows, console)
    _show(rows, console)
    return _report(rows, console)


def _check_usage(name: str, args: Namespace) -> None:
    option = "--recursive" if args.recursive else "--repos"
    if args.fullsend_dir or args.personal or getattr(args, "user", False):
        raise error("usage", f"{option} takes no --fullsend-dir, --personal or --user", hint="drop one of them")
    if args.recursive and args.repos is not None:
        raise error("usage", "--recursive takes no --repos", hint="drop one of them")
    if args.recursive:
        return
    if name in ("install", "pin") or (name == "lock" and not args.check) or (name == "update" and not args.dry_run):
        harmless = {"lock": "add --check, or ", "update": "add --dry-run, or "}.get(name, "")
        hint = f"{harmless}clone the repositories into one folder and use --recursive there"
        raise error("usage", f"`{name}` changes a project, and --repos only reads", hint=hint)
    if getattr(args, "format", "") in ("github", "sarif"):
        raise error("usage", f"--format {args.format} describes one repository", hint="use --json with --repos")
    if args.offline:
        raise error("usage", "--repos needs the network", hint="drop --offline, or use --recursive on clones")


def _record(run: Callable[[Namespace, Console], int], args: Namespace, like: Console, project: Project) -> Transcript:
    recorder = _Recorder(like)
    return recorder.transcript(run(Namespace(**vars(args) | {"member": project}), recorder))


def _row(outcome: Outcome[Transcript], absent: tuple[str, ...] = ()) -> _Row:
    if outcome.result:
        return _Row(outcome.project, "failed" if outcome.result.status else "ok", outcome.result)
    is_skipped = all(problem.code in absent for problem in outcome.problems if problem.severity == "error")
    return _Row(outcome.project, "skipped" if is_skipped else "failed", Transcript(problems=outcome.problems))


def _counted_row(outcome: Outcome[Any], resources: int, warnings: tuple[Problem, ...] = ()) -> _Row:
    transcript = Transcript(0, (OutputLine(count(resources, "resource"), True),), {"resources": resources}, warnings)
    return _row(Outcome(outcome.project, None if outcome.result is None else transcript, outcome.problems))


def _cache_key(fleet: Fleet, console: Console) -> int:
    key, outcomes = fleet.cache_key()
    rows = [_counted_row(outcome, outcome.result or 0) for outcome in outcomes]
    # The key is all that goes to stdout, since scripts capture it.
    console.show(key)
    console.data({"key": key})
    return _report(rows, console)


def _bundle(fleet: Fleet, destination: str, console: Console) -> int:
    from resolver.cli.commands.bundle import show_bundle
    from resolver.outputs.bundle import BundleReport

    report, outcomes = fleet.bundle(destination)
    parts = [outcome.result or BundleReport() for outcome in outcomes]
    rows = [_counted_row(outcome, part.resources, part.warnings) for outcome, part in zip(outcomes, parts, strict=True)]
    _show(rows, console)
    if report.digest or not any(row.state == "failed" for row in rows):
        show_bundle(report, destination, console)
    return _report(rows, console)


def _show(rows: list[_Row], console: Console) -> None:
    """Print a row for each project, with the rest of its output below it."""
    console.results = "verbatim"  # The recorders have redacted each line.
    listed = [row for row in rows if row.state != "skipped" or console.verbose]
    summaries = [_summary_of(row) for row in listed]
    cells = [(row.project, row.state, summary) for row, summary in zip(listed, summaries, strict=True)]
    heading, *lines = table([("PROJECT", "STATE", "RESULT"), *cells])
    console.say(*[heading] * bool(listed))
    for row, line, summary in zip(listed, lines, summaries, strict=True):
        has_results = row.state == "failed" or not all(each.is_summary for each in row.transcript.lines)
        (console.show if has_results else console.say)(line)
        for each in row.transcript.lines:
            if not each.is_summary:
                console.show(f"    {each.text}")
            elif each.text not in ("", summary):
                console.say(f"    {each.text}")
        console.explain(*(f"{row.project}: {detail}" for detail in row.transcript.details))
        if not console.as_json:
            console.annotate(*row.transcript.annotations)
    states = Counter(row.state for row in rows)
    tally = ", ".join(f"{states[state]:,} {state}" for state in ("ok", "failed", "skipped") if states[state])
    console.say(f"{count(len(rows), 'project')}: {tally}.")


def _summary_of(row: _Row) -> str:
    """Return the command's closing words, or else the codes of the problems that stopped it."""
    said = [line.text for line in row.transcript.lines if line.is_summary and line.text[:1].strip()]
    worst = [each for each in row.transcript.problems if each.severity == "error"]
    if said and not worst:
        return said[-1]
    return ", ".join(dict.fromkeys(each.code for each in worst or row.transcript.problems))


def _show_sarif(rows: list[_Row], console: Console) -> None:
    """Print the projects' logs as one run, since code scanning takes one run for each tool and category."""
    if logs := [row.transcript.sarif for row in rows if row.transcript.sarif]:
        console.show_sarif(logs[0]._replace(results=[result for log in logs for result in log.results]))


def _report(rows: list[_Row], console: Console) -> int:
    """Report each problem once, with the projects that have it, and return the exit status."""
    is_nowhere = all(row.state == "skipped" for row in rows)
    projects: dict[Problem, list[str]] = {}
    documents = []
    for row in rows:
        problems = row.transcript.problems
        if row.state == "skipped" and not is_nowhere:
            problems = tuple(problem for problem in problems if problem.severity != "error")
        for problem in dict.fromkeys(problems):
            projects.setdefault(problem, []).append(row.project)
        document = {"project": row.project, "state": row.state, **row.transcript.data}
        documents += [document | {"problems": [each.to_json() for each in problems]}] * console.as_json
    console.data({"projects": documents})
    console.report(each._replace(details=(*each.details, _naming(names, console))) for each, names in projects.items())
    if any(problem.code == "usage" for problem in projects) and not any(row.state == "ok" for row in rows):
        return 2
    return int(is_nowhere or any(row.state == "failed" for row in rows))


def _naming(projects: list[str], console: Console) -> str:
    named = projects if console.verbose else projects[:_MOST_PROJECTS_NAMED]
    more = len(projects) - len(named)
    return f"in {', '.join(named)}" + (f" and {more:,} more, which -v lists" if more else "")
