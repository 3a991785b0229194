from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of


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
    console.data({"agents": report.agents, "skills": report.skills, "errors": errors, "warnings": warnings})
    if args.format == "github" and not console.as_json:
        from resolver.cli.annotations import annotations
        from resolver.outputs.reading import checkout_of

        console.show(*annotations(report, checkout_of(project.folders()[0])))
    else:
        console.report(report.problems)
    checked = [count(report.agents, "agent")] * bool(project.fullsend_dir)
    checked += [count(report.skills, "skill")] * bool(project.skills_dir)
    upstream = sum(finding.is_upstream and finding.severity == "warning" for finding in report.problems)
    theirs = f" ({upstream} upstream's; `--ignore upstream` hides those)" if upstream else ""
    console.say(f"Checked {' and '.join(checked)}: {count(errors, 'error')}, {count(warnings, 'warning')}{theirs}.")
    return 0 if report.ok else 1
