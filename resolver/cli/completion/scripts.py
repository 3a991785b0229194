"""One script for each shell. Each walks the words so far to find the command, and then looks up what may follow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from shlex import quote

from resolver.cli.completion.grammar import Command, Completions, valued_flags

_BASH = """\
# sendlock's completion for bash.
_sendlock() {{
    local command=sendlock flag= word index words= paths= current=$2
    for ((index = 1; index <= COMP_CWORD; index++)); do
        word=${{COMP_WORDS[index]}}
        # bash splits --flag=value into three words.
        [[ $flag && $word == = ]] && continue
        ((index == COMP_CWORD)) && break
        [[ $flag ]] && flag= && continue
        case "$command $word" in
{steps}
        esac
    done
    [[ $flag && $current == = ]] && current=
    [[ -z $flag && $current == -* ]] && flag=-
    case "$command${{flag:+ $flag}}" in
{offers}
    esac
    COMPREPLY=($(compgen -W "$words" -- "$current"))
    # Left to the shell, which knows how to quote them.
    [[ $paths ]] && compopt -o "$paths" 2>/dev/null
    return 0
}}
complete -F _sendlock sendlock"""

_ZSH = """\
#compdef sendlock
_sendlock() {{
    local command=sendlock flag= word paths=
    local -a offers
    for word in "${{(@)words[2,CURRENT-1]}}"; do
        [[ -n $flag ]] && flag= && continue
        case "$command $word" in
{steps}
        esac
    done
    if [[ -z $flag && $PREFIX == -* ]]; then
        flag=-
        [[ $PREFIX == --*=* ]] && flag=${{PREFIX%%=*}} && compset -P 1 '*='
    fi
    case "$command${{flag:+ $flag}}" in
{offers}
    esac
    case $paths in
        files) _files ;;
        folders) _files -/ ;;
        *) _describe sendlock offers ;;
    esac
}}
# As a file in $fpath, this is itself the function's first call.
if [[ $funcstack[1] == _sendlock ]]; then _sendlock "$@"; else compdef _sendlock sendlock; fi"""

_FISH = """\
# sendlock's completion for fish.
function __sendlock_at
    set -l command sendlock
    set -l is_value
    for word in (commandline -opc)[2..]
        if set -q is_value[1]
            set is_value
            continue
        end
        switch "$command $word"
            case {paths}
                set command "$command $word"
            case {flags}
                set is_value yes
        end
    end
    test "$command" = "$argv[1]"
end
complete -c sendlock -e
complete -c sendlock -f
{offers}"""


def bash(commands: Sequence[Command]) -> str:
    def offer(value: Completions) -> str:
        if value.paths:
            return f"paths={'dirnames' if value.paths == 'folders' else 'default'}"
        return f"words={quote(' '.join(value.words))}"

    return _BASH.format(steps=_steps(commands), offers=_offers(commands, offer))


def zsh(commands: Sequence[Command]) -> str:
    def offer(value: Completions) -> str:
        words = (word.replace(":", "\\:") + (summary and f":{summary}") for word, summary in value.words.items())
        return f"paths={value.paths}" if value.paths else f"offers=({' '.join(map(quote, words))})"

    return _ZSH.format(steps=_steps(commands), offers=_offers(commands, offer))


def _steps(commands: Sequence[Command]) -> str:
    arms = {'command="$command $word"': [command.path for command in commands[1:]]}
    return _arms(arms | {"flag=$word": _valued(commands)}, indent=12)


def _offers(commands: Sequence[Command], offer: Callable[[Completions], str]) -> str:
    """Return the `case` arms, keyed `COMMAND` for operands, `COMMAND -` for options and `COMMAND FLAG` for values."""
    arms: dict[str, list[str]] = {}
    for command in commands:
        path, options = command.path, command.options
        values = {
            path: command.operands,
            f"{path} -": Completions({flag: o.summary for o in options for flag in o.flags}),
        }
        values |= {f"{path} {flag}": option.value for option in options if option.value for flag in option.flags}
        for key, value in values.items():
            if value.words or value.paths:
                arms.setdefault(offer(value), []).append(key)
    return _arms(arms, indent=8)


def _arms(arms: dict[str, list[str]], *, indent: int) -> str:
    return "\n".join(f"{' ' * indent}{'|'.join(map(quote, keys))}) {action} ;;" for action, keys in arms.items())


def _valued(commands: Sequence[Command]) -> list[str]:
    return [f"{command.path} {flag}" for command in commands for flag in valued_flags(command)]


def fish(commands: Sequence[Command]) -> str:
    offers = "\n".join(
        f"complete -c sendlock -n \"__sendlock_at '{command.path}'\" {offer}"
        for command in commands
        for offer in _fish_offers(command)
    )
    paths = _fish_words(command.path for command in commands[1:])
    return _FISH.format(paths=paths, flags=_fish_words(_valued(commands)), offers=offers)


def _fish_offers(command: Command) -> Iterator[str]:
    for word, summary in command.operands.words.items():
        yield f"-a {_fish_words([word])} -d {_fish_words([summary])}"
    if command.operands.paths:
        yield _fish_value(command.operands)
    for option in command.options:
        names = " ".join(f"-l {flag[2:]}" if flag.startswith("--") else f"-s {flag[1:]}" for flag in option.flags)
        yield f"{names} -d {_fish_words([option.summary])}" + (
            f" -r {_fish_value(option.value)}" if option.value else ""
        )


def _fish_value(value: Completions) -> str:
    words = "(__fish_complete_directories)" if value.paths else _fish_words(value.words)
    return "-F" if value.paths == "files" else f"-f -a {_fish_words([words])}"


def _fish_words(words: Iterable[str]) -> str:
    """Quote words for fish, which unlike bash and zsh reads backslashes within single quotes."""
    return " ".join("'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'" for word in words)


SHELLS = {"bash": bash, "zsh": zsh, "fish": fish}
