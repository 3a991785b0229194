import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import resolver
from resolver.checks.findings import LintReport, is_upstream
from resolver.cli.console import Console, count, printable
from resolver.cli.options import project_of
from resolver.cli.redaction import without_credentials, without_workflow_commands

if TYPE_CHECKING:
    from resolver.checks.findings import Finding


_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME|PATH", help="default: every agent and skill; a path needs no manifest")
    add("--forge", metavar="P", help="github, gitlab or jira; default: the config's, the CI's, else each in use")
    add("--strict", action="store_true", help="fail on warnings too")
    add("--ignore", action="append", default=[], metavar="CODE", help="a code, or `upstream` for its warnings")
    add(
        "--format", choices=["text", "json", "github", "sarif"], default="text", help="github: pull-request annotations"
    )


def run(args: Namespace, console: Console) -> int:
    console.as_json |= args.format == "json"
    project = project_of(args, console)
    report = resolver.lint(project, args.names, forge=args.forge, strict=args.strict, ignore=args.ignore)
    errors, warnings = report.total("error"), report.total("warning")
    console.data({"agents": report.agents, "skills": report.skills, "subagents": report.subagents})
    console.data({"errors": errors, "warnings": warnings})
    if args.format == "sarif" and not console.as_json:
        from resolver.cli.views.sarif import show_sarif

        show_sarif(console, "lint", report.problems, project, report.entry_points)
        return 0 if report.ok else 1
    if args.format == "github" and not console.as_json:
        from resolver.outputs.file_trees import checkout_of

        console.annotate(*annotations(report, checkout_of(project.fullsend_dir or project.skills_dir or os.getcwd())))
    else:
        console.report(report.problems if console.as_json or console.verbose else _folded(report.problems))
    checked = [count(report.agents, "agent")] * bool(report.agents or (project.fullsend_dir and not args.names))
    checked += [count(report.skills, "skill")] * bool(report.skills or (project.skills_dir and not args.names))
    checked += [count(report.subagents, "subagent")] * bool(report.subagents)
    checked += [count(report.plugins, "plugin")] * bool(report.plugins)
    upstream = sum(finding.is_upstream and finding.severity == "warning" for finding in report.problems)
    theirs = f" ({upstream} upstream's; `--ignore upstream` hides those)" if upstream else ""
    subject = " and ".join(checked) or "nothing"
    console.say(f"Checked {subject}: {count(errors, 'error')}, {count(warnings, 'warning')}{theirs}.")
    return 0 if report.ok else 1


def annotations(report: LintReport, root: str) -> Iterator[str]:
    """Yield GitHub annotations, with paths from `root`. An upstream finding goes on the line that brings it in."""
    for finding in report.problems:
        at = report.entry_points.get(finding.at.file, finding.at) if finding.at else None
        properties = {}
        if at and not is_upstream(at):
            properties = {"file": os.path.relpath(at.file, root).replace(os.sep, "/"), "line": str(at.line or 1)}
        field = f"{at.field}: " if at and at.field else ""
        lines = [str(finding) if finding.is_upstream else field + finding.message, *finding.details]
        text = "%0A".join(map(_escaped, [*lines, f"hint: {finding.hint}"]))
        listed = ",".join(
            f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
            for key, value in (properties | {"title": f"sendlock {finding.code}"}).items()
        )
        yield f"::{_LEVELS[finding.severity]} {listed}::{text}"


def _escaped(text: str) -> str:
    return without_workflow_commands(printable(without_credentials(text))).replace("%", "%25")


def _folded(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Put upstream findings first and fold their repeated warnings, so that they do not bury the user's own."""
    groups: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: not finding.is_upstream):
        is_minor = finding.is_upstream and finding.severity == "warning"
        groups.setdefault(finding.fault if is_minor else finding, []).append(finding)
    for first, *others in groups.values():
        more = [f"and in {count(len(others), 'more place')}, which -v lists"] if others else []
        yield first._replace(details=(*first.details, *more))
