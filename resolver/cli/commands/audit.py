from argparse import ArgumentParser, Namespace

import resolver
from resolver.cli.console import Console, count
from resolver.cli.options import project_of


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--diff", action="store_true", help="print the smallest diff that completes each review")
    add("--format", choices=["text", "json", "sarif"], default="text", help="sarif: for code scanning")


def run(args: Namespace, console: Console) -> int:
    console.as_json |= args.format == "json"
    project = project_of(args, console)
    report = resolver.audit(project)
    if args.format == "sarif" and not console.as_json:
        from resolver.cli.views.sarif import show_sarif

        show_sarif(console, "audit", report.problems, project)
        return 0 if report.ok else 1
    console.report(report.problems)
    pending = [
        {
            "url": review.resource.url,
            "sha256": review.resource.sha256,
            "since": review.since,
            "files": [
                file._asdict() if args.diff else {"path": file.path, "lines": file.lines} for file in review.files
            ],
        }
        for review in report.pending
    ]
    console.data({"reviewed": report.reviewed, "exempt": report.exempt, "pending": pending})
    if args.diff:
        console.results = "quoted"
        console.show(*(line for review in report.pending for file in review.files for line in file.diff))
    lines = sum(review.lines for review in report.pending)
    to_read = f", with {count(lines, 'line')} to read" if lines else ""
    console.say(f"{report.reviewed:,} reviewed, {report.exempt:,} exempt, {len(pending):,} unreviewed{to_read}.")
    return 0 if report.ok else 1
