"""What may follow each command, read from its parser. argparse offers this only through its private names."""

import argparse
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from resolver.cli.commands import COMMANDS
from resolver.cli.dispatch import load

_PROGRAM = "sendlock"
_FILE_NAMES = "FILE|PATH|SOURCE|DEST|SPEC"


class Value(NamedTuple):
    """What an option's value, or an operand, can be."""

    words: Mapping[str, str] = {}
    """Each with its description, if it has one."""
    paths: Literal["", "files", "folders"] = ""


class Option(NamedTuple):
    flags: tuple[str, ...]
    summary: str
    value: Value | None = None


class Command(NamedTuple):
    path: str
    """Such as `sendlock cache prune`."""
    options: tuple[Option, ...]
    operands: Value
    """Its subcommands are among the words."""


def commands() -> list[Command]:
    """The program itself, and every command and subcommand."""
    summaries = {name: summary for group in COMMANDS.values() for name, summary in group.items()}
    own = Option(("-h", "--help"), "list the commands"), Option(("-V", "--version"), "print the version")
    return [
        Command(_PROGRAM, own, Value(summaries | {"help": "show a command's options"})),
        Command(f"{_PROGRAM} help", (), Value(summaries)),
        *(command for name in summaries for command in _read(f"{_PROGRAM} {name}", load(name)[1])),
    ]


def valued_flags(command: Command) -> list[str]:
    return [flag for option in command.options if option.value for flag in option.flags]


def _read(path: str, parser: argparse.ArgumentParser) -> Iterator[Command]:
    options, operands = [], Value()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            summaries = {choice.dest: _summary(choice) for choice in action._choices_actions}
            operands = Value({name: summaries.get(name, "") for name in action.choices})
            for name, subparser in action.choices.items():
                yield from _read(f"{path} {name}", subparser)
        elif action.help == argparse.SUPPRESS:
            continue
        elif action.option_strings:
            value = None if action.nargs == 0 else _value(action)
            options.append(Option(tuple(action.option_strings), _summary(action), value))
        else:
            words, paths = _value(action)
            operands = Value({**operands.words, **words}, operands.paths or paths)
    yield Command(path, tuple(options), operands)


def _summary(action: argparse.Action) -> str:
    return " ".join(((action.help or "") % {**vars(action), "prog": _PROGRAM}).split())


def _value(action: argparse.Action) -> Value:
    """The name that the help gives a value says whether it is a path."""
    if action.choices:
        return Value(dict.fromkeys(map(str, action.choices), ""))
    name = str(action.metavar or action.dest).upper()
    return Value(paths="folders" if "DIR" in name else "files" if re.search(_FILE_NAMES, name) else "")
