from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of

if TYPE_CHECKING:
    from resolver.checks.findings import Finding


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="default: every agent and skill")
    add("--forge", metavar="P", help="github, gitlab or jira; default: the config's, the CI's, else each in use")
    add("--strict", action="store_true", help="fail on warnings too")
    add("--ignore", action="append", default=[], metavar="CODE", help="a code, or `upstream` for its warnings")
    add("--format", choices=["text", "json", "github"], default="text", help="github: annotations on a pull request")


def run(args: Namespace, console: Console) -> int:
    console.as_json |= args.format == "json"
    project = project_of(args, console)
    report = resolver.lint(project, args.names, forge=args.forge, strict=args.strict, ignore=args.ignore)
    errors, warnings = report.total("error"), report.total("warning")
    console.data({"agents": report.agents, "skills": report.skills, "subagents": report.subagents})
    console.data({"errors": errors, "warnings": warnings})
    if args.format == "github" and not console.as_json:
        from resolver.cli.annotations import annotations
        from resolver.outputs.reading import checkout_of

        console.annotate(*annotations(report, checkout_of(project.folders()[0])))
    else:
        console.report(report.problems if console.as_json or console.verbose else _folded(report.problems))
    checked = [count(report.agents, "agent")] * bool(project.fullsend_dir)
    checked += [count(report.skills, "skill")] * bool(project.skills_dir)
    checked += [count(report.subagents, "subagent")] * bool(report.subagents)
    upstream = sum(finding.is_upstream and finding.severity == "warning" for finding in report.problems)
    theirs = f" ({upstream} upstream's; `--ignore upstream` hides those)" if upstream else ""
    console.say(f"Checked {' and '.join(checked)}: {count(errors, 'error')}, {count(warnings, 'warning')}{theirs}.")
    return 0 if report.ok else 1


def _folded(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Upstream's first, with warnings that say the same as one, so that they do not bury the user's own."""
    groups: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: not finding.is_upstream):
        is_minor = finding.is_upstream and finding.severity == "warning"
        groups.setdefault((finding.code, finding.message) if is_minor else finding, []).append(finding)
    for first, *others in groups.values():
        more = [f"and in {count(len(others), 'more place')}, which -v lists"] if others else []
        yield first._replace(details=(*first.details, *more))
