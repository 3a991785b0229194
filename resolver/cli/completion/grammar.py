"""What may follow each command, read from its parser. argparse offers this only through its private names."""

import argparse
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from resolver.cli.commands import COMMANDS
from resolver.cli.dispatch import load

_PROGRAM = "sendlock"
_FILE_NAMES = "FILE|PATH|SOURCE|DEST|SPEC"


class Completions(NamedTuple):
    """What the shell offers for an option's value, or for an operand."""

    words: Mapping[str, str] = {}
    """Each word that is offered, with its description if it has one."""
    paths: Literal["", "files", "folders"] = ""


class Option(NamedTuple):
    flags: tuple[str, ...]
    summary: str
    value: Completions | None = None


class Command(NamedTuple):
    path: str
    """The words that select the command, such as `sendlock cache prune`."""
    options: tuple[Option, ...]
    operands: Completions
    """The command's subcommands are among these words."""


def commands() -> list[Command]:
    """The program itself, and every command and subcommand."""
    summaries = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
    own = Option(("-h", "--help"), "list the commands"), Option(("-V", "--version"), "print the version")
    return [
        Command(_PROGRAM, own, Completions(summaries | {"help": "show a command's options"})),
        Command(f"{_PROGRAM} help", (), Completions(summaries)),
        *(command for name in summaries for command in _read(f"{_PROGRAM} {name}", load(name)[1])),
    ]


def valued_flags(command: Command) -> list[str]:
    return [flag for option in command.options if option.value for flag in option.flags]


def _read(path: str, parser: argparse.ArgumentParser) -> Iterator[Command]:
    options, operands = [], Completions()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            summaries = {choice.dest: _summary(choice) for choice in action._choices_actions}
            operands = Completions(summaries)
            for name in summaries:
                yield from _read(f"{path} {name}", action.choices[name])
        elif action.help == argparse.SUPPRESS:
            continue
        elif action.option_strings:
            value = None if action.nargs == 0 else _value(action)
            options.append(Option(tuple(action.option_strings), _summary(action), value))
        else:
            more = _value(action)
            operands = Completions({**operands.words, **more.words}, operands.paths or more.paths)
    yield Command(path, tuple(options), operands)


def _summary(action: argparse.Action) -> str:
    return " ".join(((action.help or "") % {**vars(action), "prog": _PROGRAM}).split())


def _value(action: argparse.Action) -> Completions:
    """Return the completions of one argument. Its metavar in the help says whether it is a path."""
    if action.choices:
        return Completions(dict.fromkeys(map(str, action.choices), ""))
    name = str(action.metavar or action.dest).upper()
    return Completions(paths="folders" if "DIR" in name else "files" if re.search(_FILE_NAMES, name) else "")
