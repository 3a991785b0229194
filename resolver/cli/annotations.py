"""Findings as GitHub Actions workflow commands, which show as annotations on a pull request."""

import os
from collections.abc import Iterator

from resolver.checks.findings import LintReport, is_upstream
from resolver.cli.console import printable
from resolver.cli.redaction import without_credentials, without_workflow_commands

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}


def annotations(report: LintReport, root: str) -> Iterator[str]:
    """Paths start at the checkout's `root`. An upstream finding is put on the line that brings its file in."""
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
