"""Renders the manual's page for each command from its `--help`. Run this module to rewrite those pages.

The pages are read from the parsers, since argparse lays out the printed help differently in each release of Python.
"""

import argparse
import re

from resolver.cli.commands import COMMANDS
from resolver.cli.dispatch import load
from resolver.cli.options import Parser
from tests.support.project import SOURCE_ROOT

FOLDER = SOURCE_ROOT / "docs/reference/commands"
REGENERATE = "python -m tests.support.command_pages"
_NOTICE = f"<!-- Generated from `--help` by `{REGENERATE}`. -->"
_GUIDES = {
    "how-to/workflows.md": "init vendor",
    "how-to/importing.md": "init",
    "how-to/skills.md": "skills install",
    "how-to/verifying.md": "lock fetch verify",
    "how-to/updating.md": "update outdated pin hash",
    "how-to/graph.md": "diff tree why graph sbom",
    "how-to/agents.md": "agent",
    "how-to/lint.md": "lint",
    "how-to/inspecting.md": "build explain classify",
    "how-to/images.md": "images",
    "how-to/policy.md": "audit approve",
    "how-to/bundles.md": "bundle",
    "how-to/completion.md": "completion",
    "reference/store.md": "cache",
}


def rendered_pages():
    """Return the text of each page, by the name of its file."""
    index = ["# Commands", "", _NOTICE, "", "Every command also takes the [shared options](#shared-options)."]
    pages = {}
    for heading, commands in COMMANDS.items():
        index += ["", f"## {heading}", "", "| Command | What it does |", "|---|---|"]
        index += [f"| [`{name}`]({name}.md) | {_cell(summary)} |" for name, summary in commands.items()]
        pages |= {f"{name}.md": _page(name) for name in commands}
    index += ["", "## Shared options", "", "These follow the command's name.", *_table(_arguments(Parser()))]
    return {name: "\n".join(lines) + "\n" for name, lines in ({"README.md": index} | pages).items()}


def _page(name):
    parser = load(name)[1]
    guides = ", ".join(_link(guide) for guide, names in _GUIDES.items() if name in names.split())
    assert guides, f"name the page that explains `{name}` in _GUIDES"
    lines = [f"# sendlock {name}", "", _NOTICE, "", parser.description, *_syntax(parser)]
    return [*lines, "", f"See also: {guides}, and the [shared options](README.md#shared-options)."]


def _link(guide):
    title = (SOURCE_ROOT / "docs" / guide).read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
    return f"[{title}](../../{guide})"


def _syntax(parser):
    """Yield the lines that show a command's operands and its own options, or those of each subcommand."""
    shared = [action.option_strings for action in Parser()._actions]
    own = [action for action in _arguments(parser) if action.option_strings not in shared]
    branches = [action for action in own if isinstance(action, argparse._SubParsersAction)]
    own = [action for action in own if action not in branches]
    if not branches:
        needed = [action for action in own if action.required or not action.option_strings]
        operands = [" ".join([*action.option_strings[-1:], _value(action)]) for action in needed]
        yield from ["", "```text", " ".join([parser.prog, *operands, "[options]"]), "```"]
    yield from _table([action for action in own if action.help or action.option_strings])
    for branch in branches:
        for choice in branch._choices_actions:
            yield from ["", f"## {choice.dest}", "", _markdown(f"{choice.help[0].upper()}{choice.help[1:]}.")]
            yield from _syntax(branch.choices[choice.dest])


def _arguments(parser):
    return [action for action in parser._actions if action.help != argparse.SUPPRESS and action.dest != "help"]


def _table(actions):
    if actions:
        yield from ["", "| Argument | Meaning |", "|---|---|"]
    for action in actions:
        spelling = f"{', '.join(action.option_strings)} {_value(action)}".strip().replace("|", r"\|")
        yield f"| `{spelling}` | {_cell((action.help or '') % vars(action))} |"


def _value(action):
    choices = action.choices and "|".join(map(str, action.choices))
    name = action.metavar or choices or action.dest.upper()
    return {0: "", "?": f"[{name}]", "*": f"[{name}...]", "+": f"{name}..."}.get(action.nargs, name)


def _markdown(text):
    """Return help text as Markdown, in which no character outside a code span acts as markup."""
    return re.sub(r"(`[^`]*`)|[*<\[]", lambda found: found[1] or f"\\{found[0]}", text)


def _cell(text):
    return _markdown(text).replace("|", r"\|")


if __name__ == "__main__":
    pages = rendered_pages()
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for file, text in pages.items():
        (FOLDER / file).write_text(text, encoding="utf-8")
