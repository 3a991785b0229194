"""Problems as SARIF 2.1.0, in the form that GitHub's code scanning takes."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from lockfiles import native
from lockfiles.digests import file_digest
from resolver import __version__
from resolver.checks.findings import is_upstream
from resolver.cli.console import Console, printable
from resolver.cli.redaction import without_credentials, without_workflow_commands
from resolver.codes import MEANINGS
from resolver.outputs.file_trees import checkout_of
from resolver.problems import Position, Problem
from resolver.project import Project


class SarifLog(NamedTuple):
    """A log with one run, which is that of one command."""

    command: str
    results: list[dict[str, Any]]

    def text(self) -> str:
        codes = sorted({result["ruleId"] for result in self.results})
        rules = [{"id": code, "shortDescription": {"text": MEANINGS[code]}} for code in codes]
        run = {
            "tool": {"driver": {"name": "sendlock", "version": __version__, "rules": rules}},
            "automationDetails": {"id": f"sendlock/{self.command}/"},
            "results": self.results,
        }
        log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
        return without_workflow_commands(json.dumps(log, indent=2))


def show_sarif(
    console: Console,
    command: str,
    problems: Iterable[Problem],
    project: Project,
    entry_points: Mapping[str, Position] = {},
) -> None:
    """Print one SARIF log. A problem in an upstream file goes on the line in `entry_points` that brings it in."""
    folder = project.folders()[0]
    root, seen, results = checkout_of(folder), Counter[str](), list[dict[str, Any]]()
    for problem in problems:
        at = entry_points.get(problem.at.file, problem.at) if problem.at else None
        # Code scanning refuses a result that has no place in the repository.
        if not at or is_upstream(at) or os.path.relpath(at.file, root).startswith(os.pardir + os.sep):
            at = Position(os.path.join(folder, native.FILE_NAME))
        result = _result(problem, quote(os.fsencode(os.path.relpath(at.file, root).replace(os.sep, "/"))), at.line)
        # An alert stays the same while lines shift and pins move.
        stable = re.sub(r"[0-9a-f]{40,}|:[0-9]+\b", "", ascii((problem.code, at.field, problem.message)))
        seen[stable] += 1
        fingerprint = f"{file_digest(stable.encode())[:16]}:{seen[stable]}"
        results.append(result | {"partialFingerprints": {"primaryLocationLineHash": fingerprint}})
    console.show_sarif(SarifLog(command, results))


def _result(problem: Problem, uri: str, line: int) -> dict[str, Any]:
    lines = [f"{problem.at}: {problem.message}" if is_upstream(problem.at) else problem.message, *problem.details]
    lines += [f"via {' -> '.join(problem.chain)}"] * bool(problem.chain)
    lines += [f"hint: {problem.hint}"] * bool(problem.hint)
    # SARIF reads square brackets as links and braces as placeholders.
    text = "\n".join(re.sub(r"[][\\]", r"\\\g<0>", printable(without_credentials(each))) for each in lines)
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": line or 1}}
    return {
        "ruleId": problem.code,
        "level": problem.severity,
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        "locations": [{"physicalLocation": location}],
    }
