"""The presets of `agent new --on`, as CEL."""

from typing import NamedTuple

from resolver.problems import Position, Problem, SendlockError, error

_STEP, _ENTITY, _PROPOSAL = "event.transition", "event.entity", "event.state.change_proposal"
_PRESETS = {
    "command[:/COMMAND]": "a slash command on an issue, or on a pull request that is not from a fork",
    "label[:LABEL]": "the label is added",
    "issue-opened": "an issue is opened",
    "pr-opened": "a pull request that is not from a fork is opened, updated or marked ready",
}


class Trigger(NamedTuple):
    expression: str
    action: str
    """What someone does to start the agent."""


def expand_preset(written: str, agent: str, at: Position | None) -> Trigger:
    preset, _, argument = (part.strip(" ") for part in written.partition(":"))
    if not argument.isprintable() or set(argument) & set("\"'\\"):
        message = f"the argument of {preset} cannot hold quotes, backslashes, tabs or line breaks"
        raise error("invalid-trigger", message, at, hint="write the expression yourself, with --trigger")
    if preset == "command":
        command = "/" + (argument or f"fs-{agent}").removeprefix("/")
        if " " in command or command == "/":
            raise error("invalid-trigger", f'"{command}" is no slash command', at, hint="write one word after the `/`")
        action = f"comment `{command}` on an issue or pull request"
        clauses = [
            f'{_STEP}.kind == "comment_added"',
            f'{_ENTITY}.kind == "work_item"',
            f"has({_STEP}.comment.command)",
            f'{_STEP}.comment.command == "{command}"',
            f"(!has({_PROPOSAL}) || !{_PROPOSAL}.is_fork)",
        ]
    elif preset == "label":
        action = f"add the label `{(label := argument or agent)}`"
        clauses = [
            f'{_STEP}.kind == "label_changed"',
            f'{_STEP}.label.name == "{label}"',
            f'{_STEP}.label.action == "added"',
        ]
    elif preset not in ("issue-opened", "pr-opened"):
        table = tuple(f"{name:<20}{event}" for name, event in _PRESETS.items())
        hint = "use one of these, or pass CEL with --trigger"
        raise SendlockError(Problem("unknown-preset", f'unknown --on preset "{written}"', at, hint, details=table))
    elif argument:
        raise error("invalid-trigger", f"the preset {preset} takes no argument", at, hint=f"write {preset} alone")
    elif preset == "issue-opened":
        action, clauses = "open an issue", [f'{_ENTITY}.kind == "work_item"', f'{_STEP}.kind == "opened"']
    else:
        kinds = " || ".join(f'{_STEP}.kind == "{kind}"' for kind in ("opened", "synchronized", "marked_ready"))
        action = "open a pull request"
        clauses = [f'{_ENTITY}.kind == "change_proposal"', f"({kinds})", f"!{_PROPOSAL}.is_fork"]
    return Trigger("\n&& ".join(clauses), action)
